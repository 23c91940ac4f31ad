// Detects a stall of the whole system: the agent could not run, despite its raised priority and locked pages.
#pragma once

#include "agent/triggers/glitch_update.h"
#include "agent/triggers/suspend_tracker.h"
#include "config/settings.h"

namespace jankbox::agent {

class StallTrigger {
 public:
  StallTrigger(config::Threshold threshold, const SuspendTracker& suspends)
      : threshold_(threshold), suspends_(suspends) {}

  void set_threshold(config::Threshold threshold) { threshold_ = threshold; }

  // Call it at every wake-up, with how long the agent had asked to sleep and the thread's CPU time. Any
  // other time since the last wake-up is a stall, whether it struck during the sleep or during the work.
  void OnWake(Nanos now, Nanos asked_to_sleep, Nanos cpu_time, GlitchQueue& updates) {
    const Nanos start = woke_at_ + (cpu_time - cpu_time_) + asked_to_sleep;
    if (threshold_ && woke_at_ != 0 && suspends_.Awake(start, now) > *threshold_) {
      updates.push_back({{.kind = events::GlitchKind::kSystemStall, .at = now, .start = start, .end = now}});
    }
    woke_at_ = now;
    cpu_time_ = cpu_time;
  }

  // Call it after work that waits on the kernel by design, such as setting up ftrace.
  void IgnoreThisIteration() { woke_at_ = 0; }

 private:
  config::Threshold threshold_;
  const SuspendTracker& suspends_;
  Nanos woke_at_ = 0;
  Nanos cpu_time_ = 0;
};

}  // namespace jankbox::agent
