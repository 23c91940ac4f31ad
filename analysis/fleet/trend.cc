#include "analysis/fleet/trend.h"

#include <algorithm>

namespace jankbox::fleet {

void HourlyCounts::Add(Nanos time, uint64_t count) {
  if (time >= kEarliestCredibleTime) counts_[static_cast<int32_t>(time / kHour)] += count;
}

Trend HourlyCounts::Axis() const {
  constexpr int32_t kMostSteps = 32, kFewestSteps = 12;
  if (counts_.empty()) return {};
  const auto [earliest, latest] = std::minmax_element(counts_.begin(), counts_.end());
  int32_t hours = 0, steps = 0;
  for (const int32_t candidate : {1, 6, 24, 7 * 24}) {
    hours = candidate;
    steps = latest->first / hours - earliest->first / hours + 1;
    if (steps <= kMostSteps) break;
  }
  steps = std::clamp(steps, kFewestSteps, kMostSteps);
  return {(latest->first / hours - steps + 1) * hours * kHour, hours * kHour, std::vector<uint64_t>(steps)};
}

Trend HourlyCounts::CountOnAxis(Trend axis) const {
  for (const auto& [hour, count] : counts_) {
    if (hour * kHour < axis.begin) continue;
    const auto step = static_cast<size_t>((hour * kHour - axis.begin) / axis.step);
    if (step < axis.counts.size()) axis.counts[step] += count;
  }
  return axis;
}

}  // namespace jankbox::fleet
