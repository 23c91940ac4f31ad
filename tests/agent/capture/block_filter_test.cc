#include "agent/capture/block_filter.h"

#include <gmock/gmock.h>

#include "events/record_codec.h"
#include "events/window_blocks.h"

namespace jankbox::agent {
namespace {

class BlockFilterTest : public testing::Test {
 protected:
  static constexpr uint32_t kPing = 7, kPong = 8, kVictim = 9;

  // Each record gets a block of its own.
  void Add(Nanos time, const auto& record) {
    const auto words = events::Encode(record, time);
    file_.insert(file_.end(), {file_.size() + 1, static_cast<uint64_t>(time), words.size()});
    file_.insert(file_.end(), words.begin(), words.end());
  }
  void Flood() {
    for (int i = 0; i < 3000; ++i) {
      Add(kSecond, events::SchedSwitch{.prev_tid = kPing, .next_tid = kPong});
      Add(kSecond, events::SchedWaking{.waker_tid = kPong, .tid = kPing});
      Add(kSecond, events::SchedSwitch{.prev_tid = kPong, .next_tid = 0});
    }
  }
  std::vector<Nanos> TimesLeft() {
    file_.resize(filter_.Apply(file_, [] {}));
    const events::WindowRecords read = events::ReadWindowBlocks(
        {reinterpret_cast<const char*>(file_.data()), file_.size() * sizeof(uint64_t)}, clock_, kNever);
    EXPECT_EQ(read.damaged_blocks, 0u);
    std::vector<Nanos> times;
    for (const events::TimedRecord& record : read.records) times.push_back(record.mono);
    return times;
  }

  events::ClockMap clock_;
  BlockFilter filter_{clock_};
  std::vector<uint64_t> file_;
};

TEST_F(BlockFilterTest, CuttingTheLeadInKeepsNamesAndSamples) {
  Add(1, events::SchedSwitch{.prev_tid = kVictim});
  Add(2, events::TaskFork{{.tid = kVictim}});
  Add(3, events::ProcessSample{.pid = kVictim});
  Add(4, events::Counter{});
  Add(5, events::Counter{});
  filter_.CutBefore(5);
  EXPECT_THAT(TimesLeft(), testing::ElementsAre(2, 3, 5));
}

TEST_F(BlockFilterTest, ThinningKeepsEveryEventThatChangesAnotherThreadsState) {
  Flood();
  Add(1, events::SchedWaking{.waker_tid = kPing, .tid = kVictim});
  Add(2, events::SchedSwitch{.prev_tid = kPing, .next_tid = kVictim});
  Add(3, events::SchedSwitch{.prev_tid = kVictim, .next_tid = 0});
  ASSERT_TRUE(filter_.ThinFloodingThreads(file_, {kVictim}));
  EXPECT_THAT(filter_.thinned_threads(), testing::ElementsAre(kPing, kPong));
  EXPECT_THAT(TimesLeft(), testing::ElementsAre(1, 2, 3));
  EXPECT_EQ(filter_.thinned_events(), 9000u);
  EXPECT_FALSE(filter_.ThinFloodingThreads(file_, {kVictim}));
}

TEST_F(BlockFilterTest, TheGlitchingThreadIsNeverThinned) {
  Flood();
  EXPECT_FALSE(filter_.ThinFloodingThreads(file_, {kPing, kPong}));
  EXPECT_EQ(TimesLeft().size(), 9000u);
}

}  // namespace
}  // namespace jankbox::agent
