#include "uploader/sync/upload_budget.h"

#include <gtest/gtest.h>

namespace jankbox::uploader {
namespace {

constexpr Nanos kToday = 55 * (365 * kDay);

// Each step goes through the saved bytes, as each run of sync does.
class UploadBudgetTest : public ::testing::Test {
 protected:
  UploadBudget& At(const char* boot_id, Nanos boot, Nanos wall) {
    budget_ = UploadBudget(1000, budget_.Save());
    budget_.Advance({boot_id, boot, wall});
    return budget_;
  }

  UploadBudget budget_{1000, ""};
};

TEST_F(UploadBudgetTest, AutomaticBundlesLeaveAFifthToReports) {
  EXPECT_EQ(At("a", 0, kToday).Left(false), 800);
  budget_.Spend(800);
  EXPECT_EQ(std::pair(budget_.Left(false), budget_.Left(true)), std::pair(uint64_t{0}, uint64_t{200}));
  EXPECT_EQ(std::pair(budget_.TimeUntilAvailable(false), budget_.TimeUntilAvailable(true)),
            std::pair(kDay, Nanos{0}));
}

TEST_F(UploadBudgetTest, BytesCountForTwentyFourHours) {
  At("a", kHour, kToday).Spend(300);
  At("a", 11 * kHour, kToday).Spend(700);
  EXPECT_EQ(At("a", 25 * kHour - 1, kToday).Left(true), 0);
  EXPECT_EQ(budget_.TimeUntilAvailable(true), 1);
  EXPECT_EQ(At("a", 25 * kHour, kToday).Left(true), 300);
  EXPECT_EQ(At("a", 35 * kHour, kToday).Left(true), 1000);
}

TEST_F(UploadBudgetTest, SteppingTheWallClockChangesNothing) {
  At("a", 0, kToday).Spend(1000);
  for (const Nanos wall : {kToday + 400 * kDay, Nanos{0}, -kDay, kToday}) {
    EXPECT_EQ(At("a", kHour, wall).TimeUntilAvailable(true), 23 * kHour);
  }
}

TEST_F(UploadBudgetTest, TimeSwitchedOffCounts) {
  At("a", 5 * kHour, kToday).Spend(1000);
  EXPECT_EQ(At("b", kMinute, kToday + 10 * kHour).TimeUntilAvailable(true), 14 * kHour);
  EXPECT_EQ(At("c", kMinute, kToday + 30 * kHour).Left(true), 1000);
}

TEST_F(UploadBudgetTest, RebootingThrough1970NeitherRefillsNorStopsTheDay) {
  At("a", 0, kToday).Spend(1000);
  EXPECT_EQ(At("b", 8 * kHour, 8 * kHour).TimeUntilAvailable(true), 16 * kHour);
  EXPECT_EQ(At("c", 8 * kHour, kToday + 16 * kHour).TimeUntilAvailable(true), 8 * kHour);
  EXPECT_EQ(At("d", 8 * kHour, 8 * kHour).Left(true), 1000);
}

TEST_F(UploadBudgetTest, DamagedBytesStartAnew) {
  At("a", kHour, kToday).Spend(1000);
  const std::string saved = budget_.Save();
  for (size_t at = 0; at < saved.size(); ++at) {
    EXPECT_EQ(UploadBudget(1000, saved.substr(0, at)).Left(true), 1000);
    UploadBudget flipped(1000, std::string(saved).replace(at, 1, "\xff"));
    flipped.Advance({"b", kDay, kToday});
    EXPECT_EQ(flipped.Left(true), 1000);
  }
}

}  // namespace
}  // namespace jankbox::uploader
