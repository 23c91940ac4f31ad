#include "replay/dual/device/early_call_runner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>

#include "base/clock.h"
#include "base/files.h"
#include "tests/support/results.h"

namespace jankbox::replay {
namespace {

class EarlyCallRunnerTest : public ::testing::Test {
 protected:
  std::optional<protocol::EarlyAnswer> Request(uint64_t event, uint32_t kind, uint32_t parameter) {
    Must(runner_.OnRequest({event, kind, parameter}));
    return runner_.Perform(input_);
  }

  void PumpInput() {
    std::array<pollfd, 2> ready = input_.PollFds();
    poll(ready.data(), ready.size(), 0);
    input_.Pump(ready.data());
  }

  EarlyResults& shared() { return *reinterpret_cast<EarlyResults*>(shims_view_.data()); }

  Fd source_ = Must(MakeSealedMemoryFile("input", "0123456789"));
  InputRelay input_ = Must(InputRelay::Open(source_.get()));
  EarlyCallRunner runner_ = Must(EarlyCallRunner::Open(true));
  Mapping shims_view_ = Must(Mapping::ReadWrite(runner_.shared_file(), sizeof(EarlyResults)));
};

TEST_F(EarlyCallRunnerTest, OnlyClocksRandomnessAndInputCanBeAskedFor) {
  for (const protocol::EarlyRequest& request :
       {protocol::EarlyRequest{1, 3, 8}, protocol::EarlyRequest{1, EarlyCall::kRandom, kMaxEarlyRandom + 1},
        protocol::EarlyRequest{1, EarlyCall::kInput, kMaxEarlyInput + 1},
        protocol::EarlyRequest{1, EarlyCall::kInput, 0},
        protocol::EarlyRequest{UINT64_MAX, EarlyCall::kClock, CLOCK_REALTIME}}) {
    EXPECT_THAT(ErrorOf(runner_.OnRequest(request)), ::testing::HasSubstr("something other than"));
  }
  clockid_t of_a_process = 0;
  ASSERT_EQ(clock_getcpuclockid(getpid(), &of_a_process), 0);
  EXPECT_FALSE(Request(1, EarlyCall::kClock, static_cast<uint32_t>(of_a_process)));
  EXPECT_EQ(shared().next_undecided, 1u);
}

TEST_F(EarlyCallRunnerTest, TheProgramGetsWhatTheServerGot) {
  const Nanos before = MonoNow();
  const std::string clock = Request(3, EarlyCall::kClock, CLOCK_MONOTONIC).value().bytes;
  Nanos time = 0;
  ASSERT_EQ(clock.size(), sizeof time);
  std::memcpy(&time, clock.data(), sizeof time);
  EXPECT_GE(time, before);
  EXPECT_LE(time, MonoNow());
  const std::string random = Request(5, EarlyCall::kRandom, 32).value().bytes;
  EXPECT_EQ(std::string(shared().results[0].bytes, shared().results[0].size), clock);
  EXPECT_EQ(std::string(shared().results[1].bytes, 32), random);
  EXPECT_EQ(shared().next_undecided, 6u);
}

TEST_F(EarlyCallRunnerTest, NoEventIsDecidedTwice) {
  shared().next_undecided = 8;
  EXPECT_FALSE(Request(7, EarlyCall::kRandom, 4));
  EXPECT_TRUE(Request(8, EarlyCall::kRandom, 4));
  EXPECT_FALSE(Request(8, EarlyCall::kRandom, 4));
  shared().next_undecided = EarlyResults::kClosed;
  EXPECT_FALSE(Request(9, EarlyCall::kRandom, 4));
}

TEST_F(EarlyCallRunnerTest, AServerWaitsWhileTheProgramIsFarBehind) {
  for (uint64_t event = 1; event <= EarlyResults::kCapacity; ++event)
    ASSERT_TRUE(Request(event, EarlyCall::kRandom, 1));
  EXPECT_FALSE(Request(5000, EarlyCall::kRandom, 1));
  ++shared().taken;
  EXPECT_EQ(runner_.Perform(input_).value().event, 5000u);
}

TEST_F(EarlyCallRunnerTest, InputFollowsWhatWasReadOrReservedAndStaysForTheProgram) {
  EXPECT_FALSE(Request(1, EarlyCall::kInput, 4)) << "none has come yet";
  PumpInput();
  char first[2];
  ASSERT_EQ(read(input_.program_end(), first, sizeof first), 2);
  EXPECT_EQ(Request(2, EarlyCall::kInput, 3).value().bytes, "234");
  EXPECT_EQ(Request(3, EarlyCall::kInput, 100).value().bytes, "56789");
  EXPECT_FALSE(Request(4, EarlyCall::kInput, 100));
  PumpInput();
  EXPECT_EQ(runner_.Perform(input_).value().bytes, "");
  input_.RewindUnread();
  EXPECT_EQ(lseek(source_.get(), 0, SEEK_CUR), 2);
  EXPECT_EQ(Must(ReadAll(input_.program_end(), 100)), "23456789");
}

TEST_F(EarlyCallRunnerTest, AServerCannotDrainInputThatTheProgramDoesNotRead) {
  source_ = Must(OpenFile("/dev/zero", O_RDONLY));
  input_ = Must(InputRelay::Open(source_.get()));
  size_t taken = 0;
  for (uint64_t event = 1; event < 500; ++event) {
    taken += Request(event, EarlyCall::kInput, kMaxEarlyInput).value_or(protocol::EarlyAnswer{}).bytes.size();
    PumpInput();
  }
  EXPECT_GE(taken, InputRelay::kMaxLead);
  EXPECT_LT(taken, 2 * InputRelay::kMaxLead);
}

}  // namespace
}  // namespace jankbox::replay
