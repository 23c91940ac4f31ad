#include "analysis/diagnosis/verdict.h"

#include <optional>

#include "analysis/diagnosis/explain.h"
#include "analysis/diagnosis/stalls.h"
#include "analysis/diagnosis/wording.h"

namespace jankbox::analysis {
namespace {

constexpr size_t kStallsOfGlitch = 5;
// Explaining and copying stalls for any number of triggers would take memory out of all proportion.
constexpr size_t kWorkPerStall = 1000;

class Judge {
 public:
  explicit Judge(const Trace& trace) : trace_(trace), inquiry_(trace) {}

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
      ExplainThread(inquiry_, FrameOf(trigger), glitch);
      return glitch;
    }
    if (trigger.kind == GlitchKind::kSlowIo) {
      ExplainRequest(inquiry_, DeviceOf(trigger), glitch);
    } else if (trigger.kind == GlitchKind::kSystemStall && trace_.manifest.agent_pid != 0) {
      // The trigger is the agent's main thread not getting to run.
      glitch.tid = trace_.manifest.agent_pid;
      ExplainThread(inquiry_, nullptr, glitch);
      glitch.tid = trigger.tid;
      if (glitch.cause == Cause::kSleep || glitch.cause == Cause::kOwnCpu)
        LeaveUnexplained(inquiry_, Doubt::kMachinePaused, glitch);
    } else {
      LeaveUnexplained(inquiry_, trace_.switches.empty() ? Doubt::kNoScheduler : Doubt::kNoStall, glitch);
    }
    AddStalls(glitch);
    return glitch;
  }

 private:
  const Frame* FrameOf(const bundle::Trigger& trigger) {
    // The app reads the clock for its message a moment apart from its record.
    constexpr Nanos kSlack = kSecond;
    const std::vector<Frame>& frames = trace_.frames;
    auto frame = std::partition_point(frames.begin(), frames.end(), [&](const Frame& other) {
      return other.span.end < trigger.end - kSlack;
    });
    for (; frame != frames.end() && frame->span.end <= trigger.end + kSlack && inquiry_.Afford(0); ++frame) {
      if (frame->frame == trigger.frame && trace_.apps[frame->app].client == trigger.client) return &*frame;
    }
    return nullptr;
  }

  uint32_t DeviceOf(const bundle::Trigger& trigger) {
    for (uint32_t device = 0; device < trace_.devices.size() && inquiry_.Afford(0); ++device) {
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
      ExplainRequest(inquiry_, stall.request->device, glitch);
      return glitch;
    }
    if (stall.frame != nullptr) {
      const App& app = trace_.apps[stall.frame->app];
      glitch.kind = GlitchKind::kLateFrame;
      glitch.app = trace_.Text(app.name);
      glitch.app_version = trace_.Text(app.version);
      glitch.pid = app.pid;
    }
    ExplainThread(inquiry_, stall.frame, glitch);
    return glitch;
  }

  // Those during the glitch come first; for a report from an app, that app's.
  void AddStalls(Glitch& glitch) {
    if (!inquiry_.Afford(kWorkPerStall * kStallsOfGlitch)) return;
    if (!stalls_) {
      stalls_.emplace();
      for (const Stall& stall : FindWorstStalls(trace_)) stalls_->push_back(Explain(stall));
    }
    const bool is_report = glitch.kind == GlitchKind::kReport;
    const auto bears_on_it = [&](const Glitch& stall) {
      if (is_report) return glitch.app.empty() || stall.pid == glitch.pid;
      return stall.start < glitch.start + glitch.duration && glitch.start < stall.start + stall.duration;
    };
    glitch.stalls = *stalls_;
    std::stable_partition(glitch.stalls.begin(), glitch.stalls.end(), bears_on_it);
    glitch.stalls.resize(std::min(glitch.stalls.size(), kStallsOfGlitch));
    if (is_report && !glitch.stalls.empty()) AdoptWorstStall(glitch);
  }

  static void AdoptWorstStall(Glitch& glitch) {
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
  Inquiry inquiry_;
  std::optional<std::vector<Glitch>> stalls_;
};

}  // namespace

Verdict Analyze(const Trace& trace) {
  Verdict verdict{Summarize(trace)};
  Judge judge(trace);
  for (const bundle::Trigger& trigger : trace.manifest.triggers)
    verdict.glitches.push_back(judge.Explain(trigger));
  return verdict;
}

}  // namespace jankbox::analysis
