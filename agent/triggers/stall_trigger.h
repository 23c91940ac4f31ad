// A stall of the whole system: the agent, which has a raised priority and its pages locked, could not run.
#pragma once

#include "agent/triggers/glitch_news.h"
#include "agent/triggers/suspend_tracker.h"
#include "config/settings.h"

namespace jankbox::agent {

class StallTrigger {
 public:
  StallTrigger(config::Threshold threshold, const SuspendTracker& suspends)
      : threshold_(threshold), suspends_(suspends) {}

  // Call it at every wake-up, with the moment for which that was set and the thread's CPU time. Time that
  // the agent spent on its own work is no stall.
  void Woke(Nanos now, Nanos due, Nanos cpu_time, NewsQueue& news) {
    const Nanos start = std::max(due, woke_at_ + (cpu_time - cpu_time_));
    if (threshold_ && woke_at_ != 0 && suspends_.Awake(start, now) > *threshold_) {
      news.push_back({{.kind = events::GlitchKind::kSystemStall, .at = now, .start = start, .end = now}});
    }
    woke_at_ = now;
    cpu_time_ = cpu_time;
  }

 private:
  config::Threshold threshold_;
  const SuspendTracker& suspends_;
  Nanos woke_at_ = 0;
  Nanos cpu_time_ = 0;
};

}  // namespace jankbox::agent
