// Moving averages of one process's use of the CPU, from readings of its total.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "base/clock.h"

namespace jankbox::agent {

class CpuLoad {
 public:
  static constexpr std::array<Nanos, 3> kSpans = {5 * kSecond, 2 * kMinute, kHour};

  CpuLoad(Nanos now, Nanos cpu_time) : since_(now), read_at_(now), cpu_time_(cpu_time) {}

  // A total that has gone back, or wrapped, counts as no use.
  void Add(Nanos now, Nanos cpu_time) {
    // CPU time comes in ticks of 10 ms, so a shorter interval says nothing.
    constexpr Nanos kShortestInterval = 50 * kMillisecond;
    const Nanos interval = now - read_at_;
    if (interval < kShortestInterval) return;
    const double load =
        static_cast<double>(std::max<Nanos>(cpu_time - cpu_time_, 0)) / static_cast<double>(interval);
    for (size_t i = 0; i < kSpans.size(); ++i) {
      const Nanos span = std::min(kSpans[i], now - since_);
      const double weight = std::min(1.0, static_cast<double>(interval) / static_cast<double>(span));
      averages_[i] = weight * load + (1 - weight) * averages_[i].value_or(load);
    }
    read_at_ = now;
    cpu_time_ = cpu_time;
  }

  // In cores, over each of kSpans; nothing before a second reading.
  const std::array<std::optional<double>, 3>& averages() const { return averages_; }

 private:
  Nanos since_;
  Nanos read_at_;
  Nanos cpu_time_;
  std::array<std::optional<double>, 3> averages_;
};

}  // namespace jankbox::agent
