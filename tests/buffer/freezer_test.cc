#include "tests/buffer/page_fault_hook.h"
#include "tests/buffer/pool_fixture.h"

namespace jankbox::buffer {
namespace {

class FreezerTest : public PoolFixture {
 protected:
  // A round in which lane 0 takes `blocks` more as soon as the first block has been copied.
  void CopyUnderAWriter(Capture& capture, uint32_t blocks) {
    const auto keep = capture.window.Request().keep;
    CopyRound(capture, {.keep = [&](uint64_t sequence, uint64_t opened, std::span<const uint64_t> words) {
                keep(sequence, opened, words);
                Advance(0, std::exchange(blocks, 0));
              }});
  }
};
JB_ON_BOTH_PATHS(FreezerTest);

TEST_P(FreezerTest, AnEmptyPoolGivesAnEmptyCompleteWindow) {
  const Capture capture = Freeze();
  EXPECT_EQ(capture.window.blocks(), 0);
  EXPECT_EQ(capture.round.complete_since, 0);
}

TEST_P(FreezerTest, HistorySurvivesAFreezeAndTheSpareBlocksTakeNoMemory) {
  Advance(0, blocks_ + 9);
  const std::vector<uint64_t> first = Freeze().window.SerialsOf(0);
  EXPECT_EQ(first.size(), blocks_);
  EXPECT_EQ(Freeze().window.SerialsOf(0), first);
  EXPECT_EQ(pool_->bytes(), blocks_ * kBlockBytes);
  EXPECT_LE(AllocatedBlocks(), blocks_ + view().geometry.blocks_offset() / kBlockBytes);
}

TEST_P(FreezerTest, KeepsTheWholeWindowThoughWritersFillAPoolDuringTheCopy) {
  Advance(0, blocks_);
  Capture capture(*pool_);
  CopyUnderAWriter(capture, blocks_);
  EXPECT_EQ(capture.findings.required, blocks_);
  // Recording did not stop either.
  EXPECT_EQ(Freeze().window.SerialsOf(0).front(), blocks_);
}

TEST_P(FreezerTest, DropsBlocksThatWereOverwrittenDuringTheCopyAndSaysSo) {
  Advance(0, blocks_);
  Capture capture(*pool_);
  CopyUnderAWriter(capture, blocks_ + 10);
  EXPECT_EQ(capture.findings.records, blocks_ - 9);
  EXPECT_GT(capture.round.complete_since, 0);
}

TEST_P(FreezerTest, ALaterRoundCopiesOnlyNewAndGrownBlocks) {
  Fill(0, 3);
  Write(0, 1);
  Capture capture = Freeze();
  CopyRound(capture);
  EXPECT_EQ(capture.round.bytes, 0);
  Write(0, 1);
  Write(1, 1);
  CopyRound(capture);
  EXPECT_EQ(capture.round.bytes, 3 * kShortRecordWords * sizeof(uint64_t));
  EXPECT_EQ(capture.findings.required, 3 * kPerBlock + 3);
}

TEST_P(FreezerTest, RoundsThatKeepUpHoldManyPoolsWithNoGap) {
  Capture capture = Freeze();
  for (int round = 0; round < 12; ++round) {
    Advance(0, blocks_ / 2);
    EXPECT_NEAR(capture.freezer.Turnover(), 0.5, 0.05);
    CopyRound(capture);
    EXPECT_FALSE(capture.round.follows_gap);
  }
  EXPECT_EQ(capture.round.complete_since, 0);
  EXPECT_EQ(capture.findings.required, 6 * blocks_);
}

TEST_P(FreezerTest, ALapBetweenRoundsIsAGap) {
  Advance(0, 10);
  Capture capture = Freeze();
  Advance(0, blocks_ + 1);
  CopyRound(capture);
  EXPECT_TRUE(capture.round.follows_gap);
  EXPECT_EQ(capture.findings.records, Written(0) - 1);
  CopyRound(capture);
  EXPECT_FALSE(capture.round.follows_gap);
}

TEST_P(FreezerTest, ALateRecordInAClosedBlockIsKeptOrAGap) {
  Write(0, 1);
  const Position held = BlockOf(0);
  Capture capture(*pool_);
  const PageFaultHook wire(client_.Block(held.index()), [&] {
    Advance(1, blocks_ / 2);
    CopyRound(capture);
  });
  Write(0, 1);
  ASSERT_TRUE(wire.fired());
  while (view().State(held.index()).sequence() == held.sequence()) Advance(1, 1);
  CopyRound(capture);
  EXPECT_TRUE(capture.round.follows_gap);
}

TEST_P(FreezerTest, CopiesNothingWithoutRoomForItAll) {
  Fill(0, 3);
  Capture capture(*pool_);
  Freezer::Request request = capture.window.Request();
  request.room_bytes = 3 * kBlockBytes - 1;
  EXPECT_FALSE(capture.freezer.Copy(request));
  EXPECT_EQ(capture.window.blocks(), 0);
  ++request.room_bytes;
  CopyRound(capture, request);
  EXPECT_EQ(capture.window.blocks(), 3);
}

TEST_P(FreezerTest, LeavesOldBlocksBehindUntilTheWindowWidens) {
  Fill(0, blocks_ / 2);
  const uint64_t start = view().NowInOrder();
  Fill(0, 4);
  Capture capture(*pool_);
  Freezer::Request request = capture.window.Request();
  request.is_too_old = [&](uint64_t ticks) { return ticks < start; };
  CopyRound(capture, request);
  // The last block from before the window, and those that were still open beside it.
  EXPECT_EQ(capture.window.blocks(), 4 + 1 + open_);
  CopyRound(capture);
  EXPECT_EQ(capture.findings.required, Written(0));
}

}  // namespace
}  // namespace jankbox::buffer
