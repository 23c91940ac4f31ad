#include "analysis/trace/system_loader.h"

#include <algorithm>
#include <optional>

#include "bundle/streams/record_words.h"

namespace jankbox::analysis {
namespace {

using bundle::Column;

// Finds the enumerator that the bundle's writer calls by a word.
template <class Code>
class CodeBook {
 public:
  explicit CodeBook(std::string_view (*word_of)(Code)) {
    for (uint8_t code = 0; !word_of(Code{code}).empty(); ++code) words_.push_back(word_of(Code{code}));
  }

  std::optional<Code> Find(std::string_view word) const {
    for (size_t code = 0; code < words_.size(); ++code) {
      const std::string_view known = words_[code];
      if (known.size() == word.size() && known[0] == word[0] && known == word) return static_cast<Code>(code);
    }
    return std::nullopt;
  }

 private:
  std::vector<std::string_view> words_;
};

// Growing an array copies it, and touches twice the memory. The manifest's count is not checked yet, so it
// is believed only so far.
size_t ExpectedRows(const Trace& trace, const bundle::StreamSchema& stream) {
  constexpr uint64_t kMostBelieved = 2'000'000;
  const auto found = trace.manifest.streams.find(stream.name);
  return found == trace.manifest.streams.end() ? 0 : std::min(found->second.rows, kMostBelieved);
}

TaskEvent TaskEventOf(std::string_view word) {
  if (word == "fork") return TaskEvent::kFork;
  if (word == "exec") return TaskEvent::kExec;
  if (word == "rename") return TaskEvent::kRename;
  return word == "exit" ? TaskEvent::kExit : TaskEvent::kAlive;
}

State StateOfStatus(std::string_view status) {
  if (status == "sleeping" || status == "idle") return State::kSleeping;
  if (status == "disk-sleep") return State::kBlocked;
  if (status == "stopped" || status == "tracing-stop") return State::kStopped;
  return State::kUnknown;  // "running" covers runnable too.
}

template <class Item, class Key>
void StableSortBy(std::vector<Item>& items, Key key) {
  const auto before = [&](const Item& a, const Item& b) { return key(a) < key(b); };
  if (!std::is_sorted(items.begin(), items.end(), before))
    std::stable_sort(items.begin(), items.end(), before);
}

}  // namespace

Status SystemLoader::Read(RowSource& rows) {
  using Self = SystemLoader;
  static constexpr std::pair<const bundle::StreamSchema*, Status (Self::*)(RowSource&)> kReaders[] = {
      {&bundle::kSchedStream, &Self::ReadSched},         {&bundle::kTaskStream, &Self::ReadTasks},
      {&bundle::kDsStream, &Self::ReadRequests},         {&bundle::kDsPendingStream, &Self::ReadRequests},
      {&bundle::kDsErrorStream, &Self::ReadErrors},      {&bundle::kDirtyStream, &Self::ReadDirtyings},
      {&bundle::kSignalStream, &Self::ReadSignals},      {&bundle::kReclaimStream, &Self::ReadReclaims},
      {&bundle::kFaultStream, &Self::ReadFaults},        {&bundle::kCpuClockStream, &Self::ReadClockLimits},
      {&bundle::kThreadSampleStream, &Self::ReadSamples}};
  for (const auto& [schema, reader] : kReaders) {
    if (schema->name == rows->stream()) return (this->*reader)(rows);
  }
  return {};
}

Status SystemLoader::ReadSched(RowSource& rows) {
  const Column event = rows->Find("event"), cpu_column = rows->Find("cpu");
  const Column prev = rows->Find("prev_tid"), state = rows->Find("prev_state");
  const Column next = rows->Find("next_tid"), priority = rows->Find("next_priority");
  const Column waker = rows->Find("waker_tid"), woken = rows->Find("woken_tid");
  const Column context = rows->Find("context");
  const CodeBook states(bundle::StateWord);
  const CodeBook contexts(bundle::ContextWord);
  trace_.switches.reserve(ExpectedRows(trace_, bundle::kSchedStream));
  trace_.wakings.reserve(ExpectedRows(trace_, bundle::kSchedStream) / 2);
  while (JB_TRY(rows.Next())) {
    const uint16_t cpu = rows.CpuNumber(cpu_column);
    if (cpu == kNoCpu) continue;
    if (rows->Text(event) == "switch") {
      const auto left_in = states.Find(rows->Text(state));
      if (!left_in) continue;
      trace_.switches.push_back({rows->mono(), rows.Tid(prev), rows.Tid(next), cpu, *left_in,
                                 rows->Number<uint8_t>(priority).value_or(0)});
    } else if (const auto woken_from = contexts.Find(rows->Text(context))) {
      trace_.wakings.push_back({rows->mono(), rows.Tid(waker), rows.Tid(woken), cpu, *woken_from});
    }
  }
  return {};
}

Status SystemLoader::ReadTasks(RowSource& rows) {
  const Column event = rows->Find("event"), tid = rows->Find("tid"), pid = rows->Find("pid");
  const Column ppid = rows->Find("ppid"), name = rows->Find("name");
  const Column kernel = rows->Find("kernel_thread"), forked_by = rows->Find("forked_by_tid");
  while (JB_TRY(rows.Next())) {
    if (rows.Tid(tid) == 0) continue;
    trace_.tasks.push_back({rows->mono(), rows.Tid(tid), rows.Tid(pid), rows.Tid(ppid), rows.Tid(forked_by),
                            rows.Intern(name), TaskEventOf(rows->Text(event)), rows->Text(kernel) == "1"});
  }
  return {};
}

uint32_t SystemLoader::DeviceOf(RowSource& row, Column column) {
  const auto [place, is_new] = device_of_text_.try_emplace(row.Intern(column), trace_.devices.size());
  if (is_new) {
    const std::string& number = trace_.Text(place->first);
    const auto name = trace_.manifest.device_names.find(number);
    trace_.devices.push_back({number, name != trace_.manifest.device_names.end() ? name->second : ""});
  }
  return place->second;
}

Status SystemLoader::ReadRequests(RowSource& rows) {
  const Column operation = rows->Find("operation"), device = rows->Find("device");
  const Column sector = rows->Find("sector"), size = rows->Find("size"), flags = rows->Find("flags");
  const Column pid = rows->Find("pid"), tid = rows->Find("tid"), command = rows->Find("command");
  const Column id = rows->Find("request_id"), cpu = rows->Find("cpu_id");
  const Column latency_column = rows->Find("latency_ms"), queue_latency = rows->Find("queue_latency_ms");
  const bool in_flight = rows->stream() == bundle::kDsPendingStream.name;
  const CodeBook operations(bundle::OperationWord);
  trace_.requests.reserve(ExpectedRows(trace_, bundle::kDsStream) +
                          ExpectedRows(trace_, bundle::kDsPendingStream));
  while (JB_TRY(rows.Next())) {
    const std::optional<Nanos> latency = rows->TimeFromMilliseconds(latency_column);
    trace_.requests.push_back(
        {.span = {std::max(rows->mono() - latency.value_or(0), -kNever), rows->mono()},
         .queue_latency = rows->TimeFromMilliseconds(queue_latency),
         .sector = rows->Number<uint64_t>(sector),
         .size_bytes = rows->Number<uint64_t>(size),
         .id = rows->Number<uint64_t>(id).value_or(0),
         .device = DeviceOf(rows, device),
         .pid = rows.Tid(pid),
         .tid = rows.Tid(tid),
         .command = rows.Intern(command),
         .operation_text = rows.Intern(operation),
         .flags = rows.Intern(flags),
         .cpu = rows.CpuNumber(cpu),
         .operation = operations.Find(rows->Text(operation)).value_or(events::Operation::kNone),
         .issue_seen = latency.has_value(),
         .in_flight = in_flight});
  }
  return {};
}

Status SystemLoader::ReadErrors(RowSource& rows) {
  const Column id = rows->Find("request_id"), error = rows->Find("errno");
  while (JB_TRY(rows.Next())) {
    if (const auto request = rows->Number<uint64_t>(id)) {
      errors_[*request] = rows->Number<uint16_t>(error).value_or(0);
    }
  }
  return {};
}

Status SystemLoader::ReadDirtyings(RowSource& rows) {
  const Column pid = rows->Find("pid"), name = rows->Find("name"), device = rows->Find("device");
  const Column dirtied = rows->Find("dirtied_bytes"), written = rows->Find("written_bytes");
  const Column first = rows->Find("first_mono_ns"), last = rows->Find("last_mono_ns");
  while (JB_TRY(rows.Next())) {
    const std::optional<Nanos> begin = rows->Time(first), end = rows->Time(last);
    if (!begin || !end || *begin > *end) continue;
    trace_.dirtyings.push_back({{*begin, *end},
                                rows->Number<uint64_t>(dirtied).value_or(0),
                                rows->Number<uint64_t>(written).value_or(0),
                                DeviceOf(rows, device),
                                rows.Tid(pid),
                                rows.Intern(name)});
  }
  return {};
}

Status SystemLoader::ReadSignals(RowSource& rows) {
  const Column signal = rows->Find("signal");
  const Column sender = rows->Find("sender_tid"), target = rows->Find("target_tid");
  while (JB_TRY(rows.Next())) {
    const std::string_view name = rows->Text(signal);
    const bool stops = name == "STOP" || name == "TSTP" || name == "TTIN" || name == "TTOU";
    const SignalEffect effect = stops            ? SignalEffect::kStop
                                : name == "CONT" ? SignalEffect::kContinue
                                                 : SignalEffect::kEnd;
    trace_.signals.push_back({rows->mono(), rows.Tid(sender), rows.Tid(target), effect});
  }
  return {};
}

Status SystemLoader::ReadReclaims(RowSource& rows) {
  const Column event = rows->Find("event"), tid_column = rows->Find("tid"), scope = rows->Find("scope");
  while (JB_TRY(rows.Next())) {
    const uint32_t tid = rows.Tid(tid_column);
    if (rows->Text(event) == "begin") {
      open_reclaims_[tid] = {{rows->mono(), rows->mono()}, tid, rows->Text(scope) == "cgroup"};
    } else if (auto open = open_reclaims_.extract(tid)) {
      open.mapped().span.end = rows->mono();
      trace_.reclaims.push_back(open.mapped());
    }
  }
  return {};
}

Status SystemLoader::ReadFaults(RowSource& rows) {
  const Column pid = rows->Find("pid"), major_faults = rows->Find("major_faults");
  while (JB_TRY(rows.Next())) {
    trace_.fault_counts.push_back(
        {rows->mono(), rows.Tid(pid), rows->Number<uint32_t>(major_faults).value_or(0)});
  }
  return {};
}

Status SystemLoader::ReadClockLimits(RowSource& rows) {
  const Column event = rows->Find("event"), cpu = rows->Find("cpu");
  const Column limit_column = rows->Find("khz"), top_column = rows->Find("top_khz");
  while (JB_TRY(rows.Next())) {
    const double limit = rows->Number<uint32_t>(limit_column).value_or(0);
    const double top = rows->Number<uint32_t>(top_column).value_or(0);
    if (rows->Text(event) != "limit" || limit == 0 || top == 0) continue;
    trace_.clock_limits.push_back({rows->mono(), rows.CpuNumber(cpu), std::min(limit / top, 1.0)});
  }
  return {};
}

Status SystemLoader::ReadSamples(RowSource& rows) {
  const Column pid = rows->Find("pid"), tid = rows->Find("tid"), name = rows->Find("name");
  const Column status = rows->Find("status"), wait_function = rows->Find("wait_function");
  const Column stack = rows->Find("kernel_stack"), waits_on = rows->Find("waits_on");
  const Column owner = rows->Find("owner_tid"), owner_gone = rows->Find("owner_gone");
  while (JB_TRY(rows.Next())) {
    if (rows.Tid(tid) == 0) continue;
    trace_.samples.push_back({rows->mono(), rows.Tid(pid), rows.Tid(tid), StateOfStatus(rows->Text(status)),
                              rows.Intern(name), rows.Intern(wait_function), rows.Intern(stack),
                              rows.Intern(waits_on), rows.Tid(owner), rows->Text(owner_gone) == "1"});
  }
  return {};
}

void SystemLoader::Finish() {
  for (auto& [tid, reclaim] : open_reclaims_) {
    // Its end may have been lost, and then nothing shows that it lasted.
    if (reclaim.span.begin < trace_.manifest.complete_since) continue;
    reclaim.span.end = std::max(reclaim.span.begin, trace_.manifest.end);
    trace_.reclaims.push_back(reclaim);
  }
  for (Request& request : trace_.requests) {
    if (const auto error = errors_.find(request.id); error != errors_.end()) request.error = error->second;
  }
  StableSortBy(trace_.tasks, [](const Task& task) { return task.tid; });
  StableSortBy(trace_.requests, [](const Request& request) { return request.span.end; });
  StableSortBy(trace_.dirtyings, [](const Dirtying& row) { return std::pair(row.device, row.span.begin); });
  StableSortBy(trace_.reclaims, [](const Reclaim& reclaim) { return reclaim.tid; });
  StableSortBy(trace_.fault_counts, [](const FaultCount& count) { return count.pid; });
  StableSortBy(trace_.clock_limits, [](const ClockLimit& limit) { return limit.cpu; });
  StableSortBy(trace_.samples, [](const ThreadSample& sample) { return sample.tid; });
}

}  // namespace jankbox::analysis
