#include "agent/capture/history.h"

#include <gtest/gtest.h>

namespace jankbox::agent {
namespace {

TEST(History, KeepsTenMinutesAndAcceptsLateCounts) {
  History history;
  for (Nanos second = 0; second < 1000; ++second) history.At(second * kSecond).frames = 60;
  ++history.At(998 * kSecond + 1).requests;
  const std::vector<events::SecondSummary> kept = history.SummariesUntil(kHour);
  ASSERT_EQ(kept.size(), 600u);
  EXPECT_EQ(kept.front().start, 400 * kSecond);
  EXPECT_EQ(kept[598].requests, 1u);
}

TEST(History, AWindowGetsOnlyItsOwnLosses) {
  History history;
  history.CountLoss("x", 2, 10 * kSecond);
  history.CountLoss("x", 3, 20 * kSecond);
  EXPECT_EQ(history.LossesSince(15 * kSecond), (events::Counts{{"x", 3}}));
  EXPECT_EQ(history.total_losses(), (events::Counts{{"x", 5}}));
}

}  // namespace
}  // namespace jankbox::agent
