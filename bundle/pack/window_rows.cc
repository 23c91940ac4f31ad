#include "bundle/pack/window_rows.h"

#include <algorithm>

#include "bundle/pack/task_history.h"
#include "bundle/pack/thread_join.h"
#include "bundle/pack/window_texts.h"
#include "bundle/streams/io_rows.h"
#include "bundle/streams/record_words.h"
#include "events/record_codec.h"
#include "events/window_blocks.h"

namespace jankbox::bundle {
namespace {

// /proc is read as the window closes, so its samples may be stamped this much later.
constexpr Nanos kSampleGrace = events::kSampleInterval;
// The agent may itself be held up before it copies the last blocks. A stamp beyond even that is damage.
constexpr Nanos kLongestCopyDelay = kHour;

bool RecordedFiles(const events::Window& window) {
  return std::any_of(window.kernel_events.begin(), window.kernel_events.end(), [](const std::string& event) {
    return event.starts_with("ext4/") || event.starts_with("f2fs/");
  });
}

// The stamp of the last sweep of /proc before `begin`, or `begin` if there was none.
Nanos FirstSweepToKeep(std::span<const events::TimedRecord> records, Nanos begin) {
  Nanos sweep = begin;
  for (const events::TimedRecord& record : records) {
    if (record.mono >= begin) break;
    if (events::KindOf(record.words[0]) == events::Kind::kProcessSample) sweep = record.mono;
  }
  return sweep;
}

class RecordRows {
 public:
  RecordRows(const events::Window& window, std::span<const events::TimedRecord> records,
             Anonymizer& anonymizer, SessionWriter& session)
      : window_(window),
        records_(records),
        first_sweep_(FirstSweepToKeep(records, window.begin)),
        tasks_(window, records),
        threads_(window, records, tasks_),
        texts_(window, anonymizer),
        session_(session),
        ds_(session.AddStream(kDsStream)),
        ds_pending_(session.AddStream(kDsPendingStream)),
        ds_error_(session.AddStream(kDsErrorStream)),
        process_(session.AddStream(kProcessStream)),
        task_(session.AddStream(kTaskStream)),
        thread_sample_(session.AddStream(kThreadSampleStream)),
        sched_(session.AddStream(kSchedStream)),
        kernel_loss_(session.AddStream(kKernelLossStream)),
        dirty_(session.AddStream(kDirtyStream)),
        signal_(session.AddStream(kSignalStream)),
        reclaim_(session.AddStream(kReclaimStream)),
        fault_(session.AddStream(kFaultStream)),
        cpu_clock_(session.AddStream(kCpuClockStream)),
        app_(session.AddStream(kAppStream)),
        replay_(session.AddStream(kReplayStream)),
        fs_(RecordedFiles(window) ? &session.AddStream(kFsStream) : nullptr) {}

  void JoinToKernel(std::vector<Trigger>& triggers) const {
    for (Trigger& trigger : triggers) trigger.tid = threads_.KernelTid(trigger.client, trigger.tid);
  }

  RowLosses WriteAll() && {
    for (const events::TaskIdentity& task : tasks_.AliveAtBegin()) {
      BeginTaskRow("alive", task).Empty(2).EndRow(window_.begin);
    }
    for (const events::TimedRecord& timed : records_) {
      if (!Belongs(events::KindOf(timed.words[0]), timed.mono)) continue;
      events::Visit(timed.words, [&](const auto& record) { Write(record, timed.mono); });
    }
    return {.counts = {{"invalid_records", invalid_records_},
                       {"kernel_events", kernel_events_lost_},
                       {"unjoined_threads", threads_.unjoined()},
                       {"unknown_apps", unknown_apps_},
                       {"unknown_names", unknown_names_ + texts_.failed_lookups()}},
            .kernel_gaps = std::move(kernel_gaps_)};
  }

 private:
  bool Belongs(events::Kind kind, Nanos mono) const {
    switch (kind) {
      case events::Kind::kProcessSample:
        return mono >= first_sweep_ && mono <= window_.end + kSampleGrace;
      case events::Kind::kCpuClock:  // A limit holds until the next.
        return mono >= first_sweep_ && mono <= window_.end;
      case events::Kind::kThreadSample:
        return mono >= window_.begin && mono <= window_.end + kSampleGrace;
      case events::Kind::kKernelLoss:  // It is stamped when it is over.
        return mono >= window_.begin;
      case events::Kind::kPagesDirtied:
      case events::Kind::kRequestPending:  // Any others were written for another window.
        return mono == window_.end;
      default:
        return mono >= window_.begin && mono <= window_.end;
    }
  }

  // Up to and with the name.
  StreamWriter& BeginAppRow(events::Kind kind, const events::AppOrigin& origin) {
    app_.Word(EventWord(kind));
    const auto found = window_.apps.find(origin.client);
    if (found == window_.apps.end()) {
      ++unknown_apps_;
      return app_.Empty(2).Number(origin.client).Empty().Number(IfKnown(origin.tid)).Empty();
    }
    const events::App& app = found->second;
    app_.Text(app.name).Text(app.version).Number(origin.client);
    app_.Number(IfKnown(app.pid)).Number(IfKnown(threads_.KernelTid(origin.client, origin.tid)));
    if (app.from_markers && origin.name != 0) {
      const auto name = window_.marker_names.find(origin.name);
      unknown_names_ += name == window_.marker_names.end();
      return name == window_.marker_names.end() ? app_.Empty() : app_.Text(name->second);
    }
    if (origin.name > app.names.size()) ++unknown_names_;
    return origin.name == 0 || origin.name > app.names.size() ? app_.Empty()
                                                              : app_.Text(app.names[origin.name - 1]);
  }

  template <events::Kind K>
  void Write(const events::AppMark<K>& mark, Nanos mono) {
    BeginAppRow(K, mark.origin).Empty(4).EndRow(mono);
  }

  void Write(const events::Counter& counter, Nanos mono) {
    BeginAppRow(events::Kind::kCounter, counter.origin).Number(counter.value).Empty(3).EndRow(mono);
  }

  void Write(const events::Heartbeat& beat, Nanos mono) {
    BeginAppRow(events::Kind::kHeartbeat, beat.origin).Empty(3).Number(IfPlausible(beat.value)).EndRow(mono);
  }

  template <events::Kind K>
  void Write(const events::FrameMark<K>& mark, Nanos mono) {
    BeginAppRow(K, mark.origin).Empty().Number(mark.frame);
    app_.Number(IfPlausible(mark.intended_start)).Number(IfPlausible(mark.budget)).EndRow(mono);
  }

  void Write(const events::LibcCall& call, Nanos mono) {
    const auto app = window_.apps.find(call.origin.client);
    unknown_apps_ += app == window_.apps.end();
    if (app == window_.apps.end() || !Admit(call.origin.name < app->second.operations.size())) return;
    replay_.Text(app->second.operations[call.origin.name]).Number(call.origin.client);
    replay_.Number(IfKnown(app->second.pid))
        .Number(IfKnown(threads_.KernelTid(call.origin.client, call.origin.tid)));
    call.size == 0 ? replay_.Empty() : replay_.Number(call.size);
    replay_.Number(call.result).Number(IfKnown(call.error)).Number(IfPlausible(mono - call.duration));
    (call.duration == 0 ? replay_.Empty() : replay_.Number(call.duration)).EndRow(mono);
  }

  void Write(const events::SchedSwitch& change, Nanos mono) {
    sched_.Word("switch").Number(change.cpu).Number(change.prev_tid).Word(StateWord(change.prev_state));
    sched_.Number(change.next_tid).Number(change.next_priority).Empty(3).EndRow(mono);
  }

  void Write(const events::SchedWaking& waking, Nanos mono) {
    const std::string_view context = ContextWord(waking.context);
    if (!Admit(!context.empty())) return;
    sched_.Word("waking").Number(waking.cpu).Empty(4);
    sched_.Number(waking.waker_tid).Number(waking.tid).Word(context).EndRow(mono);
  }

  // Up to and with kernel_thread.
  StreamWriter& BeginTaskRow(std::string_view event, const events::TaskIdentity& task) {
    task_.Word(event).Number(task.tid).Number(IfKnown(task.pid)).Number(IfKnown(task.ppid));
    const std::optional<bool> kernel_thread = texts_.IsKernelThread(task.name);
    return task_.Text(texts_.Get(task.name)).Number(std::optional<int>(kernel_thread));
  }

  template <events::Kind K>
  void Write(const events::TaskChange<K>& change, Nanos mono) {
    if (!Admit(change.task.tid != 0)) return;
    BeginTaskRow(EventWord(K), change.task).Number(IfKnown(K == events::Kind::kTaskFork ? change.detail : 0));
    task_.Text(texts_.Get(K == events::Kind::kTaskExec ? change.detail : 0)).EndRow(mono);
  }

  RowTask TaskAt(uint32_t tid, Nanos mono) {
    const events::TaskIdentity task = tasks_.At(tid, mono);
    return {task.tid, task.pid, task.ppid, texts_.Get(task.name)};
  }

  // The thread as it was when it submitted the request: by now it may be gone, and its id another's.
  RowTask SubmitterOf(const events::Request& request, Nanos mono) {
    for (const Nanos latency : {request.latency, request.queue_latency}) {
      if (latency != events::kUnknownLatency) mono -= latency;
    }
    return TaskAt(request.submitter_tid, mono);
  }

  void Write(const events::RequestDone& request, Nanos mono) {
    if (!Admit(!OperationWord(request.operation).empty())) return;
    const uint64_t request_id = ds_.rows() + 1;
    WriteDsRow(ds_, request, SubmitterOf(request, mono), request_id, mono);
    if (request.error != 0) ds_error_.Number(request_id).Number(request.error).EndRow(mono);
  }

  void Write(const events::RequestPending& request, Nanos mono) {
    if (!Admit(!OperationWord(request.operation).empty())) return;
    WriteDsPendingRow(ds_pending_, request, SubmitterOf(request, mono), mono);
  }

  void Write(const events::FileAccess& access, Nanos mono) {
    if (fs_ == nullptr) fs_ = &session_.AddStream(kFsStream);
    const Nanos began = access.duration == events::kUnknownLatency ? mono : mono - access.duration;
    WriteFsRow(*fs_, access, TaskAt(access.tid, began), texts_.Get(access.path), mono);
  }

  void Write(const events::KernelLoss& loss, Nanos mono) {
    if (!Admit(loss.since >= 0 && loss.since <= mono) || loss.since > window_.end) return;
    kernel_loss_.Number(loss.cpu).Number(loss.events).Number(loss.since).EndRow(mono);
    kernel_events_lost_ = std::min<uint64_t>(kernel_events_lost_ + loss.events, kNever);
    kernel_gaps_.push_back({loss.since, mono});
  }

  void Write(const events::ProcessSample& sample, Nanos mono) {
    if (!Admit(sample.pid != 0)) return;
    WriteProcessRow(process_, sample, texts_.Get(sample.name), texts_.Get(sample.command_line),
                    window_.mono_to_boot_offset, mono);
    fault_.Number(sample.pid).Number(sample.major_faults).Number(sample.minor_faults).EndRow(mono);
  }

  void Write(const events::ThreadSample& sample, Nanos mono) {
    if (!Admit(sample.tid != 0)) return;
    StreamWriter& row = thread_sample_;
    row.Number(IfKnown(sample.pid))
        .Number(sample.tid)
        .Text(texts_.Get(sample.name))
        .Word(StatusWord(sample.state));
    sample.syscall == events::ThreadSample::kNoSyscall ? row.Empty() : row.Number(sample.syscall);
    row.Text(texts_.Get(sample.wait_function)).Text(texts_.Get(sample.kernel_stack));
    const std::string_view waits_on = WaitWord(sample.waits_on);
    waits_on.empty() ? row.Empty(3)
                     : row.Word(waits_on).Number(IfKnown(sample.owner_tid)).Number<int>(sample.owner_gone);
    row.EndRow(mono);
  }

  void Write(const events::PagesDirtied& pages, Nanos mono) {
    if (!Admit(pages.pid != 0 && IfPlausible(pages.first) && IfPlausible(pages.last))) return;
    dirty_.Number(pages.pid).Text(texts_.Get(pages.name));
    dirty_.Device(events::DeviceMajor(pages.device), events::DeviceMinor(pages.device));
    dirty_.Number(pages.dirtied_bytes).Number(pages.written_bytes);
    dirty_.Number(pages.first).Number(pages.last).EndRow(mono);
  }

  void Write(const events::SignalSent& sent, Nanos mono) {
    const std::string_view name = SignalWord(sent.number);
    if (!Admit(!name.empty())) return;
    signal_.Word(name).Number(IfKnown(sent.sender_tid)).Number(sent.target_tid).EndRow(mono);
  }

  void Write(const events::ReclaimEdge& edge, Nanos mono) {
    reclaim_.Word(edge.begins ? "begin" : "end").Number(edge.tid);
    reclaim_.Word(edge.for_cgroup ? "cgroup" : "system").EndRow(mono);
  }

  void Write(const events::CpuClock& clock, Nanos mono) {
    using enum events::ClockEvent;
    if (!Admit(clock.event <= kCooling)) return;
    if (clock.event == kCooling) {
      cpu_clock_.Word("cooling").Empty(3).Text(texts_.Get(clock.cooler)).Number(clock.value);
    } else {
      cpu_clock_.Word(clock.event == kLimit ? "limit" : "frequency").Number(clock.cpu).Number(clock.value);
      cpu_clock_.Number(IfKnown(clock.top_khz)).Empty(2);
    }
    cpu_clock_.EndRow(mono);
  }

  // Counts the record if it is not valid.
  bool Admit(bool valid) {
    invalid_records_ += !valid;
    return valid;
  }

  const events::Window& window_;
  const std::span<const events::TimedRecord> records_;
  const Nanos first_sweep_;
  const TaskHistory tasks_;
  const ThreadJoin threads_;
  WindowTexts texts_;

  SessionWriter& session_;
  StreamWriter& ds_;
  StreamWriter& ds_pending_;
  StreamWriter& ds_error_;
  StreamWriter& process_;
  StreamWriter& task_;
  StreamWriter& thread_sample_;
  StreamWriter& sched_;
  StreamWriter& kernel_loss_;
  StreamWriter& dirty_;
  StreamWriter& signal_;
  StreamWriter& reclaim_;
  StreamWriter& fault_;
  StreamWriter& cpu_clock_;
  StreamWriter& app_;
  StreamWriter& replay_;
  StreamWriter* fs_;  // Only where files were recorded.

  uint64_t invalid_records_ = 0;
  uint64_t kernel_events_lost_ = 0;
  uint64_t unknown_apps_ = 0;
  uint64_t unknown_names_ = 0;
  std::vector<events::Interval> kernel_gaps_;
};

void WriteSummaries(std::vector<events::SecondSummary> seconds, StreamWriter& stream) {
  std::sort(seconds.begin(), seconds.end(), [](const auto& a, const auto& b) { return a.start < b.start; });
  const auto write_worst = [&](uint32_t count, Nanos worst) {
    const bool captured = (count > 0 || worst > 0) && IfPlausible(worst);
    captured ? stream.Milliseconds(worst) : stream.Empty();
  };
  for (const events::SecondSummary& second : seconds) {
    stream.WallTime(second.start).Number(second.frames).Number(second.late_frames);
    write_worst(second.frames, second.worst_frame);
    stream.Number(second.requests);
    write_worst(second.requests, second.worst_request);
    stream.Number(second.suppressed).EndRow(second.start);
  }
}

}  // namespace

RowLosses WriteWindowRows(const events::Window& window, std::string_view blocks, Anonymizer& anonymizer,
                          SessionWriter& session, std::vector<Trigger>& triggers) {
  const events::WindowRecords read =
      events::ReadWindowBlocks(blocks, events::ClockMap(window.clock_pairs), window.end + kLongestCopyDelay);
  RecordRows rows(window, read.records, anonymizer, session);
  rows.JoinToKernel(triggers);
  RowLosses losses = std::move(rows).WriteAll();
  WriteSummaries(window.summaries, session.AddStream(kSummaryStream));
  losses.damaged = read.damaged_blocks > 0;
  losses.counts["damaged_blocks"] = read.damaged_blocks;
  std::erase_if(losses.counts, [](const auto& count) { return count.second == 0; });
  return losses;
}

}  // namespace jankbox::bundle
