#include "events/clock_map.h"

#include <algorithm>
#include <cmath>

namespace jankbox::events {
namespace {

constexpr size_t kMaxClockPairs = 2048;
constexpr Nanos kMaxDeviation = 250;
// A segment may grow only this long, or many small deviations, each within the tolerance, would add up.
constexpr Nanos kLongestLine = 4 * kSecond;

double TicksFrom(const ClockPair& origin, uint64_t ticks) {
  return static_cast<double>(static_cast<int64_t>(ticks - origin.ticks));
}

double RateBetween(const ClockPair& from, const ClockPair& to) {
  return static_cast<double>(to.mono - from.mono) / std::max(TicksFrom(from, to.ticks), 1.0);
}

Nanos Extrapolate(const ClockPair& origin, double rate, uint64_t ticks) {
  constexpr auto kFarthest = static_cast<double>(kNever);
  return origin.mono + static_cast<Nanos>(std::clamp(TicksFrom(origin, ticks) * rate, -kFarthest, kFarthest));
}

}  // namespace

bool ClockMap::Add(ClockPair pair) {
  if (!pairs_.empty() && pair.ticks <= pairs_.back().ticks) return false;
  if (pairs_.size() > 3) {
    const ClockPair& start = pairs_[pairs_.size() - 2];
    const Nanos deviation =
        Extrapolate(start, RateBetween(start, pair), pairs_.back().ticks) - pairs_.back().mono;
    if (std::abs(deviation) <= kMaxDeviation && pair.mono - start.mono <= kLongestLine) pairs_.pop_back();
  }
  if (pairs_.size() >= kMaxClockPairs) {
    // Thin the older half: its events are still placed, only less exactly.
    size_t kept = 2;
    for (size_t i = 2; i < pairs_.size(); ++i) {
      if (i % 2 == 0 || i >= kMaxClockPairs / 2) pairs_[kept++] = pairs_[i];
    }
    pairs_.resize(kept);
  }
  pairs_.push_back(pair);
  return true;
}

Nanos ClockMap::ToMono(uint64_t ticks) const {
  if (pairs_.size() < 2) return static_cast<Nanos>(std::min<uint64_t>(ticks, kNever));
  const auto after =
      std::upper_bound(pairs_.begin() + 1, pairs_.end() - 1, ticks,
                       [](uint64_t value, const ClockPair& pair) { return value < pair.ticks; });
  const ClockPair& from = after[-1];
  const ClockPair& to = *after;
  const double nominal = RateBetween(pairs_[0], pairs_[1]);
  const double rate = RateBetween(from, to);
  // Time services slew by a tenth at most. A line flatter than that spans a suspend, through which
  // only the ticks ran: each event belongs to the nearer end.
  if (rate > 0.85 * nominal) return Extrapolate(from, rate, ticks);
  if (TicksFrom(from, ticks) < -TicksFrom(to, ticks))
    return std::min(Extrapolate(from, nominal, ticks), to.mono);
  return std::max(Extrapolate(to, nominal, ticks), from.mono);
}

}  // namespace jankbox::events
