#include "agent/sources/proc/process_sampler.h"

#include <gtest/gtest.h>

namespace jankbox::agent {
namespace {

constexpr Nanos kTick = 10 * kMillisecond;

TEST(CpuLoad, ATotalThatGoesBackOrWrapsIsNoLoadAndTheNextReadingIsRight) {
  for (const auto& [before, after] : {std::pair<Nanos, Nanos>{1000, 999}, {4'294'967'290, 10}}) {
    CpuLoad load(0, before * kTick);
    EXPECT_FALSE(load.averages()[0]);
    load.Add(5 * kSecond, after * kTick);
    EXPECT_EQ(load.averages()[0], 0.0);
    load.Add(10 * kSecond, (after + 250) * kTick);
    EXPECT_EQ(load.averages()[0], 0.5);
    EXPECT_EQ(load.averages()[1], 0.25);
  }
}

}  // namespace
}  // namespace jankbox::agent
