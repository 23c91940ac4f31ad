#include "analysis/diagnosis/inquiry.h"

#include "analysis/trace/timeline.h"

namespace jankbox::analysis {
namespace {

constexpr int64_t kLeastWork = 4'000'000;
constexpr int64_t kWorkPerEvent = 16;

int64_t EventCount(const Trace& trace) {
  return static_cast<int64_t>(trace.switches.size() + trace.wakings.size() + trace.requests.size() +
                              trace.slices.size() + trace.frames.size() + trace.reclaims.size());
}

}  // namespace

Inquiry::Inquiry(const Trace& traced)
    : trace(traced),
      disks(traced),
      lost_(LostSpans(traced.manifest)),
      work_left_(kLeastWork + kWorkPerEvent * EventCount(traced)) {
  for (const Signal& signal : trace.signals) {
    if (signal.effect == SignalEffect::kEnd) continue;
    job_signals_[trace.TaskAt(signal.target_tid, signal.mono).pid].push_back(signal);
  }
}

Charge Inquiry::Blame(Cause cause, uint32_t tid, Nanos mono) const {
  const Task task = trace.TaskAt(tid, mono);
  if (task.kernel_thread) return {cause, Party::kSystem};
  return task.pid != 0 ? BlameProcess(cause, task.pid, mono) : Charge::Doubted(Doubt::kNoProcess, cause);
}

Charge Inquiry::BlameProcess(Cause cause, uint32_t pid, Nanos mono) const {
  const uint32_t agent = trace.manifest.agent_pid;
  const bool recorder = agent != 0 && (pid == agent || trace.TaskAt(pid, mono).ppid == agent);
  return recorder ? Charge{cause, Party::kSystem} : Charge{cause, Party::kProcess, pid};
}

const Signal* Inquiry::LastJobSignal(uint32_t pid, Nanos mono) const {
  const auto sent = job_signals_.find(pid);
  if (pid == 0 || sent == job_signals_.end()) return nullptr;
  const auto earlier = ItemsBetween<Signal>(sent->second, {-kNever, mono});
  return earlier.empty() ? nullptr : &earlier.back();
}

Doubt Inquiry::DoubtAbout(Span span) const {
  if (trace.switches.empty()) return Doubt::kNoScheduler;
  const auto gap =
      std::partition_point(lost_.begin(), lost_.end(), [&](Span lost) { return lost.end <= span.begin; });
  return gap != lost_.end() && gap->begin < span.end ? Doubt::kLostEvents : Doubt::kBrokenSwitches;
}

const ThreadSample* Inquiry::SampleDuring(uint32_t tid, Span wait) const {
  // Samples are read as the window closes, so a wait that outlasts it may have one from just after.
  if (wait.end >= trace.manifest.end) wait.end = kNever;
  const auto samples = ItemsBetween(ItemsWith(trace.samples, &ThreadSample::tid, tid), wait);
  return samples.empty() ? nullptr : &samples.back();
}

}  // namespace jankbox::analysis
