#include "agent/capture/window_plan.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace jankbox::agent {
namespace {

events::Glitch GlitchFrom(Nanos start_seconds, Nanos at_seconds, bool ongoing = false) {
  return {.at = at_seconds * kSecond,
          .start = start_seconds * kSecond,
          .end = at_seconds * kSecond,
          .ongoing = ongoing};
}

TEST(WindowPlan, SurroundsTheWholeGlitchAndGrowsWithAnother) {
  WindowPlan plan({});
  plan.AddGlitch(GlitchFrom(100, 103));
  EXPECT_EQ(plan.begin(), 90 * kSecond);
  EXPECT_EQ(plan.end(), 105 * kSecond);
  plan.AddGlitch(GlitchFrom(98, 104));
  EXPECT_EQ(plan.begin(), 88 * kSecond);
  EXPECT_EQ(plan.end(), 106 * kSecond);
}

TEST(WindowPlan, WaitsForAnOngoingGlitchUpToMaxLength) {
  WindowPlan plan({});
  events::Glitch freeze = GlitchFrom(100, 102, true);
  plan.AddGlitch(freeze);
  EXPECT_EQ(plan.end(), 120 * kSecond);
  EXPECT_TRUE(plan.GlitchesUntil(plan.end())[0].ongoing);
  freeze.ongoing = false;
  freeze.end = 105 * kSecond;
  plan.Revise(freeze);
  EXPECT_EQ(plan.end(), 107 * kSecond);
  EXPECT_FALSE(plan.GlitchesUntil(plan.end())[0].ongoing);
}

TEST(WindowPlan, CutsTheLeadInBeforeTheGlitch) {
  WindowPlan plan({});
  plan.AddGlitch(GlitchFrom(100, 125));
  EXPECT_EQ(plan.begin(), 97 * kSecond);
  EXPECT_EQ(plan.end(), 127 * kSecond);
}

TEST(WindowPlan, AReportTakesAllThatIsHeld) {
  WindowPlan plan({});
  plan.AddReport(GlitchFrom(880, 880), 300 * kSecond, 900 * kSecond);
  EXPECT_EQ(plan.begin(), 300 * kSecond);
  EXPECT_EQ(plan.end(), 900 * kSecond);
}

RC_GTEST_PROP(WindowPlan, HoldsEveryTriggerWithinMaxLength, ()) {
  const auto seconds = [](Nanos least, Nanos most) { return *rc::gen::inRange<Nanos>(least, most + 1); };
  const config::Settings::Capture limits{seconds(0, 40) * kSecond, seconds(0, 40) * kSecond,
                                         seconds(1, 40) * kSecond};
  WindowPlan plan(limits);
  Nanos at = 1000;
  for (int i = 0; i < 5 && (i == 0 || at * kSecond <= plan.end()); ++i, at += seconds(0, 10)) {
    plan.AddGlitch(GlitchFrom(at - seconds(0, 60), at, *rc::gen::arbitrary<bool>()));
  }
  RC_ASSERT(plan.end() - plan.begin() <= limits.max_length);
  for (const events::Glitch& glitch : plan.GlitchesUntil(plan.end())) {
    RC_ASSERT(plan.begin() <= glitch.at && glitch.at <= plan.end());
  }
}

}  // namespace
}  // namespace jankbox::agent
