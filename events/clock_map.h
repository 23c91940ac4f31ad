// Converts the pool's clock, which may be the cycle counter, to CLOCK_MONOTONIC.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/wire.h"

namespace jankbox::events {

// Readings of the pool's clock and CLOCK_MONOTONIC, taken together.
struct ClockPair {
  uint64_t ticks = 0;
  Nanos mono = 0;
  JB_WIRE_FIELDS(ticks, mono)
};

// Interpolates linearly between pairs. With fewer than two pairs, the two clocks are taken to be the same.
class ClockMap {
 public:
  ClockMap() = default;
  explicit ClockMap(std::vector<ClockPair> pairs) : pairs_(std::move(pairs)) {}

  // Pairs that lie on the line of their neighbours are dropped, so hours take a few pairs. The first
  // two must be close together, with no suspend between them: they set the nominal rate. Returns false,
  // and changes nothing, if the ticks ran backwards, as they may across a suspend.
  bool Add(ClockPair pair);

  Nanos ToMono(uint64_t ticks) const;
  const std::vector<ClockPair>& pairs() const { return pairs_; }

 private:
  std::vector<ClockPair> pairs_;
};

}  // namespace jankbox::events
