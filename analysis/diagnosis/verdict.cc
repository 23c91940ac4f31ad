#include "analysis/diagnosis/verdict.h"

#include <algorithm>
#include <optional>

#include "analysis/diagnosis/explain.h"
#include "analysis/diagnosis/reset.h"
#include "analysis/diagnosis/wording.h"

namespace jankbox::analysis {
namespace {

constexpr size_t kStallsOfGlitch = 5;
// Each trigger gets a copy of the stalls. This cost bounds that memory when a bundle has many triggers.
constexpr size_t kWorkPerStall = 1000;
constexpr Nanos kShortestStall = 50 * kMillisecond;
constexpr size_t kStallsOfEachKind = 5;

// A slow frame, request or thread that fired no trigger. For a thread, both pointers are null.
struct Stall {
  Span span;
  uint32_t tid = 0;
  const Frame* frame = nullptr;
  const Request* request = nullptr;
};

// Returns whether both describe one event. An app that catches up after one stall has many late frames, and a
// stalled disk has many slow requests.
bool Repeats(const Stall& stall, const Stall& kept) {
  const bool same_subject = stall.tid == kept.tid || (stall.request != nullptr && kept.request != nullptr &&
                                                      stall.request->device == kept.request->device);
  return same_subject && stall.span.Within(kept.span).length() > stall.span.length() / 2;
}

void KeepWorst(std::vector<Stall> found, std::vector<Stall>& kept) {
  std::stable_sort(found.begin(), found.end(),
                   [](const Stall& a, const Stall& b) { return a.span.length() > b.span.length(); });
  const size_t limit = kept.size() + kStallsOfEachKind;
  for (const Stall& stall : found) {
    if (kept.size() == limit) break;
    if (std::none_of(kept.begin(), kept.end(), [&](const Stall& other) { return Repeats(stall, other); }))
      kept.push_back(stall);
  }
}

std::vector<Stall> FindThreadStalls(const Trace& trace) {
  std::vector<Stall> stalls;
  const uint32_t agent = trace.manifest.agent_pid;
  for (const Thread& thread : trace.threads) {
    for (const StateInterval& interval : thread.states) {
      const State state = interval.state;
      const bool held_up = state == State::kBlocked || state == State::kRunnable || state == State::kStopped;
      if (!held_up || interval.span.length() < kShortestStall) continue;
      // A thread with no name is outside the recorded scope.
      const Task task = trace.TaskAt(thread.tid, interval.span.begin);
      const bool recorder = agent != 0 && (task.pid == agent || task.ppid == agent);
      if (!task.kernel_thread && task.name != 0 && !recorder) stalls.push_back({interval.span, thread.tid});
    }
  }
  return stalls;
}

// Returns a few distinct stalls of each kind, in the order in which a person would notice them: late frames,
// then threads that could not run, then slow requests. Within a kind, the longest comes first.
std::vector<Stall> FindWorstStalls(const Trace& trace) {
  std::vector<Stall> frames, requests, worst;
  for (const Frame& frame : trace.frames) {
    if (frame.span.length() - frame.budget.value_or(0) >= kShortestStall)
      frames.push_back({frame.span, frame.tid, &frame});
  }
  for (const Request& request : trace.requests) {
    if (request.span.length() >= kShortestStall)
      requests.push_back({request.span, request.tid, nullptr, &request});
  }
  KeepWorst(std::move(frames), worst);
  KeepWorst(FindThreadStalls(trace), worst);
  KeepWorst(std::move(requests), worst);
  return worst;
}

class GlitchAnalyzer {
 public:
  explicit GlitchAnalyzer(const Trace& trace) : trace_(trace), context_{trace} {}

  Glitch Explain(const bundle::Trigger& trigger) {
    Glitch glitch{.kind = trigger.kind,
                  .app = trigger.app,
                  .app_version = trigger.app_version,
                  .pid = trigger.pid,
                  .tid = trigger.tid,
                  .start = trigger.start,
                  .duration = std::max<Nanos>(trigger.end - trigger.start, 0),
                  .ongoing = trigger.ongoing};
    if (trigger.kind == GlitchKind::kJank || trigger.kind == GlitchKind::kFreeze) {
      ExplainThread(context_, FrameOf(trigger), glitch);
      return glitch;
    }
    if (trigger.kind == GlitchKind::kSlowIo) {
      ExplainRequest(context_, DeviceOf(trigger), glitch);
    } else if (trigger.kind == GlitchKind::kReset) {
      ExplainReset(context_, glitch);
    } else if (trigger.kind == GlitchKind::kSystemStall && trace_.manifest.agent_pid != 0) {
      // The trigger is the agent's main thread not getting to run.
      glitch.tid = trace_.manifest.agent_pid;
      ExplainThread(context_, nullptr, glitch);
      glitch.tid = trigger.tid;
      if (glitch.cause == Cause::kSleep || glitch.cause == Cause::kOwnCpu)
        LeaveUnexplained(context_, UnknownReason::kMachinePaused, glitch);
    } else {
      LeaveUnexplained(
          context_, trace_.switches.empty() ? UnknownReason::kNoScheduler : UnknownReason::kNoStall, glitch);
    }
    AddStalls(glitch);
    return glitch;
  }

 private:
  const Frame* FrameOf(const bundle::Trigger& trigger) {
    // The app reads the clock separately for the trigger and for the frame's record, so the times differ.
    constexpr Nanos kSlack = kSecond;
    const std::vector<Frame>& frames = trace_.frames;
    auto frame = std::partition_point(frames.begin(), frames.end(), [&](const Frame& other) {
      return other.span.end < trigger.end - kSlack;
    });
    for (; frame != frames.end() && frame->span.end <= trigger.end + kSlack && context_.budget.TrySpend(0);
         ++frame) {
      if (frame->frame == trigger.frame && trace_.apps[frame->app].client == trigger.client) return &*frame;
    }
    return nullptr;
  }

  uint32_t DeviceOf(const bundle::Trigger& trigger) {
    for (uint32_t device = 0; device < trace_.devices.size() && context_.budget.TrySpend(0); ++device) {
      if (trace_.devices[device].number == trigger.device) return device;
    }
    return kNoDevice;
  }

  Glitch Explain(const Stall& stall) {
    Glitch glitch{.kind = GlitchKind::kThreadStall,
                  .pid = trace_.TaskAt(stall.tid, stall.span.begin).pid,
                  .tid = stall.tid,
                  .start = stall.span.begin,
                  .duration = stall.span.length(),
                  .ongoing = stall.span.end >= trace_.manifest.end};
    if (stall.request != nullptr) {
      glitch.kind = GlitchKind::kSlowRequest;
      ExplainRequest(context_, stall.request->device, glitch);
      return glitch;
    }
    if (stall.frame != nullptr) {
      const App& app = trace_.apps[stall.frame->app];
      glitch.kind = GlitchKind::kLateFrame;
      glitch.app = trace_.Text(app.name);
      glitch.app_version = trace_.Text(app.version);
      glitch.pid = app.pid;
    }
    ExplainThread(context_, stall.frame, glitch);
    return glitch;
  }

  // Lists the worst stalls. Those that overlap the glitch come first; for a report, the reporting app's do.
  void AddStalls(Glitch& glitch) {
    if (!context_.budget.TrySpend(kWorkPerStall * kStallsOfGlitch)) return;
    if (!stalls_) {
      stalls_.emplace();
      for (const Stall& stall : FindWorstStalls(trace_)) stalls_->push_back(Explain(stall));
    }
    const bool is_report = glitch.kind == GlitchKind::kReport;
    const auto is_relevant = [&](const Glitch& stall) {
      if (is_report) return glitch.app.empty() || stall.pid == glitch.pid;
      return stall.start < glitch.start + glitch.duration && glitch.start < stall.start + stall.duration;
    };
    glitch.stalls = *stalls_;
    std::stable_partition(glitch.stalls.begin(), glitch.stalls.end(), is_relevant);
    glitch.stalls.resize(std::min(glitch.stalls.size(), kStallsOfGlitch));
    if (is_report && !glitch.stalls.empty()) CopyVerdictOfWorstStall(glitch);
  }

  static void CopyVerdictOfWorstStall(Glitch& glitch) {
    const Glitch& worst = glitch.stalls.front();
    glitch.site = worst.site;
    glitch.cause = worst.cause;
    glitch.root_cause = worst.root_cause;
    glitch.culprit = worst.culprit;
    glitch.group_key = worst.group_key;
    glitch.chain = worst.chain;
    glitch.evidence = worst.evidence;
    glitch.requests = worst.requests;
    glitch.missing = worst.missing;
    glitch.summary = SummaryByWorstStall(glitch);
  }

  const Trace& trace_;
  DiagnosisContext context_;
  std::optional<std::vector<Glitch>> stalls_;
};

}  // namespace

Verdict Analyze(const Trace& trace) {
  Verdict verdict{Summarize(trace)};
  GlitchAnalyzer analyzer(trace);
  for (const bundle::Trigger& trigger : trace.manifest.triggers)
    verdict.glitches.push_back(analyzer.Explain(trigger));
  return verdict;
}

}  // namespace jankbox::analysis
