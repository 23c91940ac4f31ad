#include <gtest/gtest.h>

#include <memory>

#include "agent/sources/ftrace/own_io.h"
#include "agent/triggers/app_triggers.h"
#include "agent/triggers/slow_io_trigger.h"
#include "agent/triggers/stall_trigger.h"

namespace jankbox::agent {
namespace {

using events::GlitchKind;

class Triggers : public testing::Test {
 protected:
  // One wake-up of the agent, as its loop would have it.
  void Wake(Nanos now) {
    suspends_.Observe(now, now + slept_, now);
    stalls_.OnWake(now, 250 * kMillisecond, cpu_time_, updates_);
    next_poll_ = app_.Poll(*page_, now, updates_);
    slow_io_.Check(requests_, now, updates_);
    due_ = now + 250 * kMillisecond;
  }

  void RunUntil(Nanos end) {
    while (due_ <= end) Wake(due_);
  }

  void OpenFrame(uint64_t frame, Nanos start) {
    protocol::WatchedFrame& slot = page_->open_frames[frame];
    slot.intended_start = slot.begun = start;
    slot.budget = 16 * kMillisecond;
    slot.tid = 77;
    slot.frame = frame;
  }

  void Issue(Nanos time, uint64_t sector, bool exempt = false) {
    const events::BlockEvent write{time, 1, sector, 8, events::Operation::kWrite};
    requests_.Submit(write, {41, exempt});
    requests_.Issue(write);
  }

  void Complete(Nanos time, uint64_t sector) {
    slow_io_.Completed(requests_.Complete({time, 1, sector, 8, events::Operation::kWrite}, 0).value(), time);
  }

  std::vector<GlitchKind> NewKinds() const {
    std::vector<GlitchKind> kinds;
    for (const GlitchUpdate& update : updates_) {
      if (update.is_new) kinds.push_back(update.glitch.kind);
    }
    return kinds;
  }

  const config::Settings::Trigger defaults_{};
  SuspendTracker suspends_;
  StallTrigger stalls_{defaults_.system_stall, suspends_};
  AppTriggers app_{{.app = "player"}, defaults_, suspends_};
  SlowIoTrigger slow_io_{defaults_.slow_io, suspends_};
  std::unique_ptr<protocol::WatchPage> page_ = std::make_unique<protocol::WatchPage>();
  events::RequestPairer requests_;
  GlitchQueue updates_;
  Nanos due_ = kSecond;
  Nanos next_poll_ = 0;
  Nanos slept_ = 0;
  Nanos cpu_time_ = 0;
};

TEST_F(Triggers, FramesThatCatchUpAreNoNewJankUnlessTheyStallThemselves) {
  const auto end_frame = [&](uint64_t frame, uint32_t tid, Nanos end_ms) {
    const Nanos budget = 16 * kMillisecond;
    app_.OnOverdue({frame, tid, static_cast<Nanos>(frame) * budget, end_ms * kMillisecond, budget}, kMinute,
                   updates_);
    return std::exchange(updates_, {}).size();
  };
  EXPECT_EQ(end_frame(2, 77, 1000), 1u);
  for (int frame = 3; frame < 20; ++frame) EXPECT_EQ(end_frame(frame, 77, 1000 + frame), 0u);
  EXPECT_EQ(end_frame(20, 78, 1020), 1u);  // Another thread's loop has a stall of its own.
  EXPECT_EQ(end_frame(21, 77, 1119), 0u);
  EXPECT_EQ(end_frame(22, 77, 1220), 1u);
  EXPECT_EQ(end_frame(1, 77, 1301), 1u);  // This frame was open all along.
}

TEST_F(Triggers, AStallWhileCatchingUpDoesNotIncludeTheOneBefore) {
  const Nanos budget = 16 * kMillisecond;
  app_.OnOverdue({1, 77, budget, kSecond, budget}, kMinute, updates_);
  app_.OnOverdue({2, 77, 2 * budget, 1200 * kMillisecond, budget}, kMinute, updates_);
  ASSERT_EQ(updates_.size(), 2u);
  EXPECT_EQ(updates_[0].glitch.start, budget);
  EXPECT_EQ(events::SeverityOf(updates_[1].glitch), 200 * kMillisecond);
}

TEST_F(Triggers, AJankIsLatenessPastTheBudget) {
  app_.OnOverdue({.frame = 1, .start = kSecond, .end = 1116 * kMillisecond, .budget = 16 * kMillisecond},
                 kMinute, updates_);
  app_.OnOverdue({.frame = 2, .start = kSecond, .end = 2 * kSecond, .cancelled = true}, kMinute, updates_);
  EXPECT_TRUE(updates_.empty());
  app_.OnOverdue({.frame = 3, .start = kSecond, .end = 1117 * kMillisecond, .budget = 16 * kMillisecond},
                 kMinute, updates_);
  EXPECT_EQ(NewKinds(), std::vector{GlitchKind::kJank});
}

TEST_F(Triggers, AFrozenFrameIsOneFreezeAndNoJank) {
  OpenFrame(1, kSecond);
  RunUntil(3 * kSecond);
  EXPECT_TRUE(updates_.empty());
  EXPECT_EQ(next_poll_, 3 * kSecond);
  RunUntil(6 * kSecond);
  ASSERT_EQ(updates_.size(), 1u);
  EXPECT_TRUE(updates_[0].glitch.ongoing);

  // The app clears its slot, and its message comes after the agent's next look.
  page_->open_frames[1].frame = 0;
  Wake(due_);
  app_.OnOverdue({.frame = 1, .tid = 77, .start = kSecond, .end = 6100 * kMillisecond}, due_, updates_);
  RunUntil(kMinute);
  EXPECT_EQ(NewKinds(), std::vector{GlitchKind::kFreeze});
  EXPECT_TRUE(IsSameGlitch(updates_.front().glitch, updates_.back().glitch));
  EXPECT_FALSE(updates_.back().glitch.ongoing);
  EXPECT_EQ(updates_.back().glitch.end, 6100 * kMillisecond);
}

TEST_F(Triggers, AFrameThatFrozeBetweenTwoLooksIsAFreeze) {
  app_.OnOverdue({.frame = 1, .start = kSecond, .end = 4 * kSecond, .begun = kSecond}, kMinute, updates_);
  app_.OnOverdue({.frame = 2, .start = kSecond, .end = 4 * kSecond, .begun = 3 * kSecond}, kMinute, updates_);
  EXPECT_EQ(NewKinds(), (std::vector{GlitchKind::kFreeze, GlitchKind::kJank}));
}

TEST_F(Triggers, AFreezeEndsWithItsApp) {
  OpenFrame(1, kSecond);
  RunUntil(4 * kSecond);
  app_.OnDeparture(5 * kSecond, updates_);
  EXPECT_FALSE(updates_.back().glitch.ongoing);
  EXPECT_EQ(updates_.back().glitch.end, 5 * kSecond);
}

TEST_F(Triggers, AHeartbeatMissedBetweenTwoLooksStillCounts) {
  app_.OnOverdue({.tid = 77, .start = kSecond, .end = 1080 * kMillisecond, .budget = 50 * kMillisecond},
                 kMinute, updates_);
  EXPECT_EQ(NewKinds(), std::vector{GlitchKind::kFreeze});
}

TEST_F(Triggers, SuspendIsNoGlitchButARealStallAfterItIs) {
  RunUntil(2 * kSecond);
  OpenFrame(1, 2 * kSecond);
  page_->threads[0].tid = 77;
  page_->threads[0].last_beat = 2 * kSecond;
  page_->threads[0].deadline = 3 * kSecond;
  Issue(2 * kSecond, 100);
  // Tasks are frozen for five seconds around an hour of sleep.
  slept_ = kHour;
  Wake(7 * kSecond);
  Complete(7001 * kMillisecond, 100);
  page_ = std::make_unique<protocol::WatchPage>();
  app_.OnOverdue({.frame = 1, .start = 2 * kSecond, .end = 7010 * kMillisecond, .budget = 16 * kMillisecond},
                 due_, updates_);
  app_.OnOverdue({.tid = 77, .start = 2 * kSecond, .end = 7010 * kMillisecond, .budget = kSecond}, due_,
                 updates_);
  RunUntil(10 * kSecond);
  EXPECT_TRUE(updates_.empty());

  Wake(16 * kSecond);
  RunUntil(kMinute);
  EXPECT_EQ(NewKinds(), std::vector{GlitchKind::kSystemStall});
}

TEST_F(Triggers, BeingPreemptedBetweenClockReadingsIsNoSuspend) {
  suspends_.Observe(kSecond, kSecond, kSecond);
  suspends_.Observe(2 * kSecond, 5 * kSecond, 5 * kSecond);
  EXPECT_EQ(suspends_.Awake(0, kMinute), kMinute);
}

TEST_F(Triggers, TheAgentsOwnWorkIsNoStall) {
  RunUntil(2 * kSecond);
  cpu_time_ += 3 * kSecond;
  Wake(5100 * kMillisecond);
  EXPECT_TRUE(updates_.empty());
}

TEST_F(Triggers, OverlappingSlowRequestsAreOneGlitchSeenInFlight) {
  Issue(kSecond, 100);
  Issue(1500 * kMillisecond, 200);
  RunUntil(3 * kSecond);
  ASSERT_EQ(NewKinds(), std::vector{GlitchKind::kSlowIo});
  EXPECT_TRUE(updates_.back().glitch.ongoing);
  Complete(3100 * kMillisecond, 100);
  Complete(3200 * kMillisecond, 200);
  RunUntil(4 * kSecond);
  EXPECT_EQ(NewKinds().size(), 1u);
  EXPECT_FALSE(updates_.back().glitch.ongoing);
  EXPECT_EQ(updates_.back().glitch.start, kSecond);
  EXPECT_EQ(updates_.back().glitch.end, 3200 * kMillisecond);

  Issue(4 * kSecond, 100);
  RunUntil(6 * kSecond);
  EXPECT_EQ(NewKinds().size(), 2u);
}

TEST_F(Triggers, ExemptAndUnpairedRequestsNeverFire) {
  Issue(kSecond, 100, true);
  RunUntil(5 * kSecond);
  Complete(5 * kSecond, 100);
  Complete(5 * kSecond, 999);
  RunUntil(6 * kSecond);
  EXPECT_TRUE(updates_.empty());
}

TEST(OwnIo, CoversTheJournalCommitOfAHelpersFsyncAndNoOther) {
  using Role = TaskTable::Role;
  OwnIo own;
  EXPECT_FALSE(own.Submitted(1, Role::kKernel, kSecond));
  EXPECT_TRUE(own.Submitted(1, Role::kRecorder, 2 * kSecond));
  own.OwnRequestCompleted(1, Role::kRecorder, 9 * kSecond);
  EXPECT_FALSE(own.Submitted(2, Role::kKernel, 9 * kSecond));
  EXPECT_TRUE(own.Submitted(1, Role::kKernel, 9 * kSecond));
  EXPECT_FALSE(own.Submitted(1, Role::kOther, 9 * kSecond));
  EXPECT_FALSE(own.Submitted(1, Role::kKernel, 9 * kSecond));
}

TEST(OwnIo, SteadyWritebackDoesNotStayExempt) {
  OwnIo own;
  own.Submitted(1, TaskTable::Role::kRecorder, 0);
  Nanos time = 0;
  while ((time += 20 * kMillisecond) < kMinute && own.Submitted(1, TaskTable::Role::kKernel, time)) {
    own.OwnRequestCompleted(1, TaskTable::Role::kKernel, time);
  }
  EXPECT_LT(time, kSecond);
}

}  // namespace
}  // namespace jankbox::agent
