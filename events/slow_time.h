// How much of an app's time one frame made slow. The SDK, the agent and the analysis must agree on it.
#pragma once

#include <algorithm>

#include "base/clock.h"

namespace jankbox::events {

// `duration` runs from the frame's intended start, and `interval` from the end of its thread's last frame.
//
// Both must be well past the budget. Frames that overlap, or that catch up after a stall, end late but come
// at the full rate. A frame that includes the wait for the next refresh ends just around its budget.
constexpr Nanos SlowTimeOf(Nanos duration, Nanos interval, Nanos budget) {
  // One long frame is a jank, and must not pass for many slow ones.
  constexpr Nanos kMostLateness = 100 * kMillisecond;
  const Nanos time = std::min(duration, interval);
  return budget > 0 && time > budget + budget / 4 ? std::min(time, budget + kMostLateness) : 0;
}

}  // namespace jankbox::events
