#include "net/failure.h"

#include <gtest/gtest.h>

namespace jankbox::net {
namespace {

TEST(FailureTest, OnlyAVerdictOnTheBundleSetsItAside) {
  for (int status = 100; status < 600; ++status) {
    EXPECT_EQ(ClassOfStatus(status) == FailureClass::kRefused, status == 413 || status == 422) << status;
  }
}

TEST(FailureTest, LocalErrorsAreRetriedUnlessTheyNeedAPerson) {
  EXPECT_EQ(ClassOf(SystemError(ENOSPC, "write")), FailureClass::kRetry);
  EXPECT_EQ(ClassOf(Fail("no code")), FailureClass::kRetry);
  EXPECT_EQ(ClassOf(SystemError(EACCES, "open")), FailureClass::kBlocked);
  EXPECT_EQ(ClassOf(Classified(FailureClass::kRefused, "no").In("context")), FailureClass::kRefused);
}

TEST(FailureTest, RetryAfterIsClampedAtBothEnds) {
  EXPECT_EQ(ClampRetryAfter(-352785657), 0);
  EXPECT_EQ(ClampRetryAfter(7), 7 * kSecond);
  EXPECT_EQ(ClampRetryAfter(INT64_MAX), kHour);
}

}  // namespace
}  // namespace jankbox::net
