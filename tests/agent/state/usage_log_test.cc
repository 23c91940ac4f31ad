#include "agent/state/usage_log.h"

#include <gmock/gmock.h>

#include "agent/state/persistent_state.h"
#include "base/format.h"

namespace jankbox::agent {
namespace {

TEST(UsageLog, KeepsFinalPeriodsUntilTheServerHasThem) {
  UsageLog log;
  log.Begin({.id = "a"});
  log.CountRecorded(kMinute);
  log.Forget({"a"});
  log.Begin({.id = "empty"});
  log.Begin({.id = "b"});
  const auto sent = log.ToSend();
  ASSERT_EQ(sent.size(), 2u);
  EXPECT_EQ(sent[0].id, "b");
  EXPECT_EQ(sent[1].recorded, kMinute);
  log.Forget({"a"});
  EXPECT_EQ(log.ToSend().size(), 1u);
}

TEST(UsageLog, ACrashLoopIsCountedAndSparesLongPeriods) {
  UsageLog log;
  log.Begin({.id = "long", .recorded = kHour});
  uint64_t dropped = 0;
  for (int run = 0; run < 600; ++run) dropped += log.Begin({.id = std::to_string(run), .recorded = kSecond});
  EXPECT_EQ(dropped, 600u - 512);
  EXPECT_EQ(log.ToSend().size(), protocol::kMaxPeriodsInCheckin);
  EXPECT_EQ(log.ToSend()[1].id, "long");
}

TEST(UsageLog, AppsPastTheLimitStillCount) {
  UsageLog log;
  for (int app = 0; app < 100; ++app) log.CountSuppressed(Format("app {}", app));
  EXPECT_EQ(log.open().apps.size(), protocol::kMaxAppsInPeriod + 1);
  EXPECT_EQ(log.open().apps.at("").suppressed, 100 - protocol::kMaxAppsInPeriod);
}

TEST(Runs, AnUncleanEndIsACrashOrAnUncleanBoot) {
  PersistentState ledger;
  const auto restart = [&](const std::string& from, const std::string& to) {
    ledger = PersistentState::Restore(ledger.Save({from}), {to}).value();
    ledger.BeginRun("run", to);
    return std::pair(ledger.runs().crashes, ledger.runs().unclean_boots);
  };
  EXPECT_THAT(restart("one", "one"), testing::Pair(0, 0));
  EXPECT_THAT(restart("one", "one"), testing::Pair(1, 0));
  EXPECT_THAT(restart("one", "two"), testing::Pair(1, 1));
  ledger.EndRun();
  EXPECT_THAT(restart("two", "three"), testing::Pair(1, 1));
}

}  // namespace
}  // namespace jankbox::agent
