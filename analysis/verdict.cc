#include "analysis/verdict.h"

#include "base/units.h"

namespace jankbox::analysis {

std::string_view NameOf(Cause cause) {
  static constexpr std::string_view kNames[] = {
      "disk_stalled", "disk_busy", "own_io",  "page_faults",     "cpu_contention", "own_cpu", "lock_wait",
      "deadlock",     "sleep",     "stopped", "memory_pressure", "cpu_throttled",  "unknown"};
  return kNames[static_cast<size_t>(cause)];
}

std::string_view NameOf(CulpritKind kind) {
  static constexpr std::string_view kNames[] = {"self", "process", "device", "system", "unknown"};
  return kNames[static_cast<size_t>(kind)];
}

Verdict Analyze(const Trace& trace) {
  Verdict verdict{Summarize(trace)};
  for (const bundle::Trigger& trigger : trace.manifest.triggers) {
    const Span span{trigger.start, trigger.end};
    Glitch glitch{trigger.kind, trigger.app, trigger.app_version, trigger.pid,    trigger.tid,
                  "",           span.begin,  span.length(),       trigger.ongoing};
    Breakdown& time = glitch.breakdown;
    if (const Thread* thread = trace.FindThread(trigger.tid)) {
      for (const StateInterval& interval : thread->From(span.begin)) {
        if (interval.span.begin >= span.end) break;
        const Nanos length = interval.span.Within(span).length();
        if (interval.state == State::kRunning) time.running += length;
        if (interval.state == State::kRunnable) time.runnable += length;
        if (interval.state == State::kBlocked) time.io += length;
        if (interval.state == State::kSleeping) time.sleeping += length;
        if (interval.state == State::kStopped) time.stopped += length;
      }
    }
    time.unknown = span.length() - time.running - time.runnable - time.io - time.sleeping - time.stopped;
    glitch.summary = Format("It lasted {}.", FormatDuration(span.length()));
    verdict.glitches.push_back(std::move(glitch));
  }
  return verdict;
}

}  // namespace jankbox::analysis
