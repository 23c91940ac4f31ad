// Counts glitches over time, for sparklines and charts.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "base/clock.h"

namespace jankbox::fleet {

// The start of 2020. A device that reports an earlier time has not had its clock set.
inline constexpr Nanos kEarliestCredibleTime = 1'577'836'800 * kSecond;

// Returns a device's `time`, or when the bundle was `received` if the device's clock cannot have been right.
inline Nanos CredibleTime(Nanos time, Nanos received) {
  return time < kEarliestCredibleTime || time > received ? received : time;
}

// Glitches in equal steps of wall time, oldest first.
struct Trend {
  Nanos begin = 0;
  Nanos step = kHour;
  std::vector<uint64_t> counts;
};

class HourlyCounts {
 public:
  void Add(Nanos time, uint64_t count);

  // Returns a trend of zeros that covers these counts in at most 32 steps of an hour, six hours, a day or a
  // week. CountOnAxis adds the counts to such a trend.
  Trend Axis() const;
  Trend CountOnAxis(Trend axis) const;

 private:
  std::unordered_map<int32_t, uint64_t> counts_;  // By hours since 1970.
};

}  // namespace jankbox::fleet
