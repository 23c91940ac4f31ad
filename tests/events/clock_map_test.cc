#include "events/clock_map.h"

#include <gtest/gtest.h>

#include <cmath>

namespace jankbox::events {
namespace {

constexpr uint64_t kTicksPerNano = 3;

ClockMap StartedMap() { return ClockMap({{0, 0}, {kTicksPerNano * kMillisecond, kMillisecond}}); }

TEST(ClockMap, FollowsAClockThatIsBeingSteered) {
  // The rate swings by the 500 ppm that NTP allows, once a minute.
  const auto true_mono = [](uint64_t ticks) {
    const double nanos = static_cast<double>(ticks) / kTicksPerNano;
    return static_cast<Nanos>(nanos + 500e-6 * 1e10 * (1 - std::cos(nanos / 1e10)));
  };
  constexpr uint64_t kStep = kTicksPerNano * 250 * kMillisecond;
  ClockMap map = StartedMap();
  for (uint64_t step = 1; step <= 1000; ++step) ASSERT_TRUE(map.Add({step * kStep, true_mono(step * kStep)}));
  for (uint64_t ticks = kStep / 3; ticks < 1000 * kStep; ticks += kStep / 3) {
    ASSERT_LT(std::abs(map.ToMono(ticks) - true_mono(ticks)), 2 * kMicrosecond) << ticks;
  }
}

TEST(ClockMap, StaysSmallAndExactOverDays) {
  ClockMap map = StartedMap();
  for (Nanos now = kSecond; now < 2 * kDay; now += kSecond) map.Add({now * kTicksPerNano, now});
  EXPECT_LE(map.pairs().size(), 2048u);
  EXPECT_LT(std::abs(map.ToMono(kHour * kTicksPerNano) - kHour), 10);
}

TEST(ClockMap, PlacesEventsOnBothSidesOfASuspend) {
  ClockMap map = StartedMap();
  map.Add({kSecond * kTicksPerNano, kSecond});
  map.Add({(kHour + 2 * kSecond) * kTicksPerNano, 2 * kSecond});
  EXPECT_LT(std::abs(map.ToMono(1100 * kMillisecond * kTicksPerNano) - 1100 * kMillisecond), 10);
  EXPECT_LT(std::abs(map.ToMono((kHour + 1900 * kMillisecond) * kTicksPerNano) - 1900 * kMillisecond), 10);
}

TEST(ClockMap, RefusesACounterThatWasReset) { EXPECT_FALSE(StartedMap().Add({5, kSecond})); }

}  // namespace
}  // namespace jankbox::events
