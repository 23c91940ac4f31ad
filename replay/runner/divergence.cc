#include "replay/runner/divergence.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "replay/log/describe.h"

namespace jankbox::replay {
namespace {

using events::ReplayEnding;

std::string AttemptedCall(const Progress& progress) {
  return DescribeCall(
      {progress.operation, strnlen(progress.operation, sizeof progress.operation)},
      {progress.arguments, std::min<size_t>(progress.arguments_size, sizeof progress.arguments)});
}

std::string DescribeShimProblem(const Progress& progress) {
  const std::string call = AttemptedCall(progress);
  switch (progress.problem) {
    case Progress::kOtherPayload:
      return Format("the logged data does not fit the program's {}", call);
    case Progress::kCannotRepeat:
      return Format("replay cannot perform {}", call);
    case Progress::kRanAhead:
      return "the program, which was ahead of the log, had done otherwise";
    default:
      return Format("the program called {}", call);
  }
}

// The sandbox reports a signal as a shell does.
std::string DescribeHowItEnded(const ReplayEnd& end) {
  if (end.stalled_for > 0) {
    return Format(
        "the program stalled, with no event for {}; if it is only slow raise --stall-timeout, and if its "
        "threads "
        "race record with --serial",
        FormatDuration(end.stalled_for));
  }
  const auto status = static_cast<uint32_t>(end.sandbox.status);
  if (end.sandbox.end != SandboxOutcome::End::kExited) return DescribeEnd(end.sandbox, end.limits);
  return "the program ended with " + DescribeEnding(status > 128 && status < 128 + NSIG
                                                        ? ReplayEnding{ReplayEnding::kSignal, status - 128}
                                                        : ReplayEnding{ReplayEnding::kExit, status});
}

bool EndedAsLogged(const Log& log, const ReplayEnd& end) {
  const ReplayEnding logged = log.ending();
  if (end.progress.state == Progress::kReachedEnd) return logged.kind != ReplayEnding::kExit;
  if (end.stalled_for > 0) return EndsFromOutside(log);
  const uint32_t status = logged.kind == ReplayEnding::kSignal ? 128 + logged.value : logged.value;
  const bool has_exited = log.Find(log.event_count() - 1)->operation == "exit";
  if (end.sandbox.end != SandboxOutcome::End::kExited) return false;
  // A log can be taken between the program's last event and its death.
  if (logged.kind == ReplayEnding::kGlitch) return has_exited;
  return static_cast<uint32_t>(end.sandbox.status) == status || (has_exited && EndsFromOutside(log));
}

std::string FirstLine(std::string_view text) {
  return Printable(Truncated(Split(Trim(text), '\n').front(), 300));
}

}  // namespace

bool EndsFromOutside(const Log& log) {
  const ReplayEnding ending = log.ending();
  return ending.kind == ReplayEnding::kGlitch ||
         (ending.kind == ReplayEnding::kSignal && !IsCrash(ending.value));
}

std::string FindDivergence(const Log& log, const ReplayEnd& end) {
  const Progress& progress = end.progress;
  // The status is the debugger's, and its user may have quit at any point.
  if (end.debugged && progress.state != Progress::kDiverged) {
    return Format("the debugger ended after {} of {} events", progress.events.load(), log.event_count());
  }
  if (progress.state == Progress::kNotStarted) {
    return Format("the replay did not reach event 0: {}",
                  end.stderr_start.empty() ? DescribeHowItEnded(end) : FirstLine(end.stderr_start));
  }
  const bool diverged = progress.state == Progress::kDiverged;
  const std::string happened = diverged ? DescribeShimProblem(progress) : DescribeHowItEnded(end);
  if (std::optional<Event> event = log.Find(progress.events)) {
    const std::string thread = log.thread_count() > 1 ? Format(", in thread {}", event->record.thread) : "";
    const bool may_race = diverged && log.thread_count() > 1 && !log.serial();
    return Format("the replay diverged at event {} of {}{}: the log has {}, but {}{}", event->number,
                  log.event_count(), thread, DescribeEvent(*event), happened,
                  may_race ? "; if its threads race, record with --serial" : "");
  }
  if (diverged || !EndedAsLogged(log, end)) {
    return Format("the replay diverged after its last event, {}: the log ends with {}, but {}",
                  log.event_count() - 1, DescribeEnding(log.ending()), happened);
  }
  // Before a crash, libc itself may say why.
  const bool wrote_stderr = log.ending().kind == ReplayEnding::kExit && !end.stderr_start.empty();
  if (!end.unlogged_output.empty() || wrote_stderr) {
    return Format("the program wrote output without going through libc, so the log cannot vouch for it: {}",
                  Quoted(end.unlogged_output + end.stderr_start));
  }
  return "";
}

}  // namespace jankbox::replay
