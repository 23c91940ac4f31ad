#include "agent/triggers/debugger_filter.h"

#include <gtest/gtest.h>

#include "agent/sources/debugger_pauses.h"

namespace jankbox::agent {
namespace {

class UnderADebugger : public testing::Test {
 protected:
  static constexpr uint32_t kPid = 7;

  void Pause(uint32_t tid, Nanos begin_ms, Nanos end_ms, uint32_t pid = kPid) {
    pauses_.OnStopped(pid, tid, begin_ms * kMillisecond);
    pauses_.OnRunning(tid, end_ms * kMillisecond);
  }

  bool JankFires(Nanos start_ms, Nanos end_ms) {
    GlitchQueue updates = {{{.kind = events::GlitchKind::kJank,
                             .start = start_ms * kMillisecond,
                             .end = end_ms * kMillisecond,
                             .pid = kPid,
                             .frame = 1}}};
    return filter_.Apply(end_ms * kMillisecond, updates) == 0 && updates.size() == 1;
  }

  const config::Settings::Trigger defaults_{};
  DebuggerPauses pauses_;
  DebuggerFilter filter_{defaults_, [this](const events::Glitch& glitch) {
                           return pauses_.TimePaused(glitch.pid, {glitch.start, glitch.end});
                         }};
};

TEST_F(UnderADebugger, AJankIsJudgedWithoutThePausesOfItsOwnProcess) {
  Pause(7, 1000, 1400);
  Pause(8, 1100, 1500);
  Pause(9, 1500, 2000, 9);
  EXPECT_FALSE(JankFires(1000, 1600));
  EXPECT_TRUE(JankFires(1000, 1601));
}

TEST_F(UnderADebugger, TheShortStopsOfStraceHideNothing) {
  for (Nanos time = 1000; time < 1200; ++time) Pause(7, time, time + 1);
  EXPECT_TRUE(JankFires(1000, 1200));
}

TEST_F(UnderADebugger, AFreezeIsCountedOnceAndFiresOnlyIfItOutlastsThePause) {
  for (const bool ends : {true, false}) {
    events::Glitch freeze{.kind = events::GlitchKind::kFreeze,
                          .end = 2001 * kMillisecond,
                          .ongoing = true,
                          .pid = kPid,
                          .frame = 1};
    pauses_.OnStopped(kPid, 7, kSecond);
    GlitchQueue updates = {{freeze}};
    EXPECT_EQ(filter_.Apply(freeze.end, updates), 1u);
    EXPECT_EQ(filter_.Apply(kMinute, updates), 0u);
    pauses_.OnRunning(7, kMinute);
    freeze.ongoing = false;
    if (ends) updates.push_back({freeze, false});
    EXPECT_EQ(filter_.Apply(kMinute + kSecond, updates), 0u);
    EXPECT_TRUE(updates.empty());
    filter_.Apply(kMinute + 2 * kSecond, updates);
    EXPECT_EQ(updates.size(), ends ? 0u : 1u);
  }
}

}  // namespace
}  // namespace jankbox::agent
