#include "agent/state/persistent_state.h"

#include <gtest/gtest.h>

#include "agent/capture/history.h"

namespace jankbox::agent {
namespace {

constexpr Nanos kNoon = 20'000 * kDay;

TEST(PersistentState, CooldownAndCapsApplyApart) {
  const config::Settings::Capture limits{.max_per_day = 2, .max_reports_per_day = 1};
  PersistentState ledger;
  ledger.CountCapture(false, kHour);
  EXPECT_EQ(ledger.Objection(false, limits, kHour + 59 * kSecond), "cooldown");
  EXPECT_EQ(ledger.Objection(true, limits, kHour), "");
  EXPECT_EQ(ledger.Objection(false, limits, kHour + kMinute), "");
  ledger.CountCapture(false, 2 * kHour);
  ledger.CountCapture(true, 2 * kHour);
  EXPECT_EQ(ledger.Objection(false, limits, kDay), "daily_cap");
  EXPECT_EQ(ledger.Objection(true, limits, kDay), "report_cap");
  EXPECT_EQ(ledger.Objection(false, limits, kDay + kHour), "");
}

class LedgerRestart : public testing::Test {
 protected:
  std::string ObjectionAt(const ClockReading& now, Nanos saved_wall = kNoon) const {
    PersistentState before;
    before.CountCapture(false, kHour);
    const PersistentState after =
        PersistentState::Restore(before.Save({"boot", kHour, saved_wall}), now).value();
    return std::string(after.Objection(false, {.max_per_day = 1}, now.boot));
  }
};

TEST_F(LedgerRestart, AStepOfTheWallClockChangesNothing) {
  EXPECT_EQ(ObjectionAt({"boot", 2 * kHour, kNoon + 30 * kDay}), "daily_cap");
  EXPECT_EQ(ObjectionAt({"boot", kDay + kHour, 0}), "");
}

TEST_F(LedgerRestart, TheCapOutlivesARebootButNotTheDay) {
  EXPECT_EQ(ObjectionAt({"next", kMinute, kNoon + kHour}), "daily_cap");
  EXPECT_EQ(ObjectionAt({"next", kMinute, kNoon + kDay}), "");
}

TEST_F(LedgerRestart, AClockBackIn1970DoesNotHoldTheCapForEver) {
  EXPECT_EQ(ObjectionAt({"next", kMinute, kMinute}), "daily_cap");
  EXPECT_EQ(ObjectionAt({"next", kDay, kDay}), "");
}

TEST_F(LedgerRestart, ARebootFrom1970ToTheRightTimeDoesNotLiftTheCap) {
  EXPECT_EQ(ObjectionAt({"next", kMinute, kNoon}, /*saved_wall=*/kHour), "daily_cap");
  EXPECT_EQ(ObjectionAt({"next", kDay, kNoon}, /*saved_wall=*/kHour), "");
}

TEST(PersistentState, StaysSmallUnderAHighCap) {
  PersistentState ledger;
  for (Nanos i = 0; i < 10'000; ++i) ledger.CountCapture(false, kHour + i * 10 * kMillisecond);
  EXPECT_EQ(ledger.CapturesToday(2 * kHour), 10'000u);
  EXPECT_LT(ledger.Save({}).size(), 100u);
}

TEST(PersistentState, RefusesDamagedBytes) {
  const std::string saved = PersistentState().Save({"boot", kHour, kNoon});
  EXPECT_FALSE(PersistentState::Restore(saved.substr(0, saved.size() - 1), {}));
  EXPECT_FALSE(PersistentState::Restore(std::string(1, '\0'), {}));
}

TEST(History, KeepsTenMinutesAndTakesLateNews) {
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
