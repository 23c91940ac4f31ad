#include "agent/capture/helper_scheduler.h"

#include <gmock/gmock.h>

#include "base/memory_file.h"
#include "tests/support/results.h"

namespace jankbox::agent {
namespace {

// The packer is a program that always fails.
class FailingPacker : public testing::Test {
 protected:
  void Enqueue(const std::string& id, Nanos severity) {
    helpers_.Enqueue({.id = id,
                      .severity = severity,
                      .description = Must(MakeSealedMemoryFile("description", "")),
                      .blocks = Must(MakeSealedMemoryFile("blocks", ""))});
  }

  void TryOnce() {
    now_ += kHour;
    for (helpers_.Step(now_); helpers_.is_running(); helpers_.Step(now_)) {
      loop_->Wait(MonoNow() + 10 * kMillisecond);
      loop_->Dispatch();
    }
  }

  const config::Settings settings_{};
  const std::string key_ = "key";
  std::unique_ptr<EventLoop> loop_ = Must(EventLoop::Create());
  Workers workers_{loop_->mailbox()};
  History history_;
  std::vector<std::string> lost_;
  HelperScheduler helpers_{{settings_, key_, "/bin/false", *loop_, workers_.spawner, history_,
                            [this](const std::string& id, const Status&) { lost_.push_back(id); }}};
  Nanos now_ = 0;
};

TEST_F(FailingPacker, AWindowWaitsHoweverLongStagingFails) {
  Enqueue("only", kSecond);
  for (int hour = 0; hour < 24; ++hour) TryOnce();
  protocol::AgentStatus status;
  helpers_.Describe(status);
  EXPECT_NE(status.staging_problem, "");
  EXPECT_EQ(status.waiting_windows, 1u);
  EXPECT_THAT(lost_, testing::IsEmpty());
}

TEST_F(FailingPacker, OnlyAMuchWorseGlitchTakesAWaitingWindowsMemory) {
  Enqueue("report", kNever);
  Enqueue("freeze", 2 * kSecond);
  Enqueue("jank", kSecond);
  EXPECT_FALSE(helpers_.DropMuchMilderThan(2 * kSecond));
  while (helpers_.DropMuchMilderThan(kNever)) continue;
  EXPECT_THAT(lost_, testing::ElementsAre("jank", "freeze"));
  EXPECT_EQ(history_.total_losses().at("windows_not_staged"), 2u);
}

}  // namespace
}  // namespace jankbox::agent
