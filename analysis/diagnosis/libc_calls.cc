#include "analysis/diagnosis/libc_calls.h"

#include <optional>

#include "base/text.h"

namespace jankbox::analysis {
namespace {

constexpr size_t kLongestCallName = 48;

struct CallTime {
  TextId operation = 0;
  Nanos time = 0;
  size_t calls = 0;
  Span longest;
};

std::optional<CallTime> MainCallDuring(Inquiry& inquiry, uint32_t tid, Span span) {
  const auto calls = ItemsDuring(ItemsWith(inquiry.trace.calls, &Call::tid, tid), span);
  if (calls.empty() || !inquiry.Afford(calls.size())) return std::nullopt;
  std::map<TextId, CallTime> times;
  CallTime most;
  for (const Call& call : calls) {
    const Span part = call.span.Within(span);
    if (part.length() == 0) continue;
    CallTime& sum = times.try_emplace(call.operation, CallTime{call.operation}).first->second;
    sum.time += part.length();
    ++sum.calls;
    if (part.length() > sum.longest.length()) sum.longest = part;
    if (sum.time > most.time) most = sum;
  }
  return most.time > span.length() / 4 ? std::optional(most) : std::nullopt;
}

}  // namespace

Status ReadCalls(RowSource& rows, Trace& trace) {
  const bundle::Column operation = rows->Find("operation"), pid = rows->Find("pid"), tid = rows->Find("tid"),
                       size = rows->Find("size"), result = rows->Find("result"), error = rows->Find("errno"),
                       start = rows->Find("start_mono_ns");
  while (JB_TRY(rows.Next())) {
    const Nanos end = rows->mono();
    trace.calls.push_back({.span = {std::min(rows->Time(start).value_or(end), end), end},
                           .size_bytes = rows->Number<uint64_t>(size).value_or(0),
                           .result = rows->Number<int64_t>(result).value_or(0),
                           .pid = rows.Tid(pid),
                           .tid = rows.Tid(tid),
                           .operation = rows.Intern(operation),
                           .error = rows->Number<uint16_t>(error).value_or(0)});
  }
  return {};
}

void SortCalls(Trace& trace) {
  std::vector<Call>& calls = trace.calls;
  std::stable_sort(calls.begin(), calls.end(), [](const Call& a, const Call& b) { return a.tid < b.tid; });
  // A call can hold others, as one does that a signal handler interrupts. It keeps the time after them.
  for (size_t i = 1; i < calls.size(); ++i) {
    if (calls[i].tid == calls[i - 1].tid)
      calls[i].span.begin = std::max(calls[i].span.begin, calls[i - 1].span.end);
  }
}

void AddCallEvidence(Inquiry& inquiry, Glitch& glitch) {
  const auto add = [&](const std::string& who, uint32_t tid) {
    const auto held = MainCallDuring(inquiry, tid, {glitch.start, glitch.start + glitch.duration});
    if (!held) return;
    const std::string count = held->calls == 1 ? "" : Format(", over {} calls", held->calls);
    glitch.evidence.push_back({"call",
                               Format("{} was in {} for {}{}.", who,
                                      Truncated(inquiry.trace.Text(held->operation), kLongestCallName),
                                      FormatDuration(held->time), count),
                               held->longest, tid});
  };
  add(glitch.kind == "jank" || glitch.kind == "late_frame" ? "The frame" : "The thread", glitch.tid);
  if (!glitch.chain.empty() && glitch.chain.back().tid != glitch.tid)
    add(Format("Thread {}, which it waited for,", glitch.chain.back().tid), glitch.chain.back().tid);
}

}  // namespace jankbox::analysis
