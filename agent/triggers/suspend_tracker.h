// Keeps suspend from looking like a glitch. CLOCK_MONOTONIC stops while the system sleeps, but it runs
// while tasks are frozen on the way down and up, which can take seconds. The wall clock plays no part in
// any trigger, so its steps need no care.
#pragma once

#include <algorithm>
#include <deque>

#include "base/clock.h"
#include "events/window.h"

namespace jankbox::agent {

class SuspendTracker {
 public:
  // Call it at every wake-up, before any trigger runs. `boot` must have been read between the other two,
  // so that being preempted in the middle does not pass for sleep.
  void Observe(Nanos mono_before, Nanos boot, Nanos mono_after) {
    const Nanos slept_at_least = boot - mono_after;
    if (observed_at_ != 0 && slept_at_least > slept_at_most_ + kMillisecond) {
      if (suspends_.size() == kMaxSuspends) suspends_.pop_front();
      suspends_.push_back({observed_at_, mono_after});
    }
    slept_at_most_ = boot - mono_before;
    observed_at_ = mono_after;
  }

  // Returns the time from `begin` to `end`, less every interval between observations that held a suspend.
  Nanos Awake(Nanos begin, Nanos end) const {
    Nanos awake = end - begin;
    for (const events::Interval& suspend : suspends_) {
      awake -= std::max<Nanos>(0, std::min(end, suspend.end) - std::max(begin, suspend.begin));
    }
    return awake;
  }

 private:
  static constexpr size_t kMaxSuspends = 16;

  Nanos observed_at_ = 0;
  Nanos slept_at_most_ = 0;
  std::deque<events::Interval> suspends_;
};

}  // namespace jankbox::agent
