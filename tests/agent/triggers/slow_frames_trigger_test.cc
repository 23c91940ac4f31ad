#include "agent/triggers/slow_frames_trigger.h"

#include <gtest/gtest.h>

#include "events/slow_time.h"

namespace jankbox::agent {
namespace {

class SlowFrames : public testing::Test {
 protected:
  static constexpr Nanos kBudget = kSecond / 60;

  // Ends a frame of `duration` at each `interval`, and polls four times a second.
  void Draw(Nanos length, Nanos interval, Nanos duration) {
    for (const Nanos end = now_ + length; now_ < end;) {
      for (now_ += interval; polled_ + kSecond / 4 <= now_;) {
        polled_ += kSecond / 4;
        trigger_.Add(std::exchange(slow_time_, 0), polled_, 3 * kSecond, {.app = "player"}, updates_);
      }
      slow_time_ += events::SlowTimeOf(duration, interval, kBudget);
    }
  }

  SlowFramesTrigger trigger_;
  GlitchQueue updates_;
  Nanos now_ = 0, polled_ = 0, slow_time_ = 0;
};

TEST_F(SlowFrames, TenSecondsAt25FramesASecondAreOneGlitch) {
  Draw(5 * kSecond, kBudget, kMillisecond);
  Draw(10 * kSecond, 40 * kMillisecond, 40 * kMillisecond);
  Draw(5 * kSecond, kBudget, kMillisecond);
  ASSERT_EQ(updates_.size(), 2u);
  EXPECT_TRUE(updates_[0].is_new && updates_[0].glitch.ongoing);
  const events::Glitch& ended = updates_[1].glitch;
  EXPECT_TRUE(IsSameGlitch(updates_[0].glitch, ended) && !ended.ongoing);
  EXPECT_LE(std::abs(ended.start - 5 * kSecond), kSecond / 2);
  EXPECT_LE(std::abs(ended.end - 15 * kSecond), kSecond / 2);
}

TEST_F(SlowFrames, HealthyPatternsFireNothing) {
  Draw(kMinute, kBudget, kBudget + kMillisecond);  // Frames that include the wait for the refresh.
  Draw(kMinute, kBudget, 3 * kBudget);             // A pipeline of three frames.
  Draw(kMinute, kSecond / 10, 5 * kMillisecond);   // An app that draws seldom.
  Draw(kMinute, 5 * kSecond, 5 * kSecond);         // Freezes, which have their own trigger.
  for (int burst = 0; burst < 10; ++burst) {
    Draw(2 * kSecond, 40 * kMillisecond, 40 * kMillisecond);
    Draw(2 * kSecond, kBudget, kMillisecond);
  }
  EXPECT_TRUE(updates_.empty());
}

}  // namespace
}  // namespace jankbox::agent
