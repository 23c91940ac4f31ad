#include <sys/wait.h>

#include "tests/buffer/page_fault_hook.h"
#include "tests/buffer/pool_fixture.h"

namespace jankbox::buffer {
namespace {

class WriterTest : public PoolFixture {
 protected:
  static constexpr uint16_t kVictim = 7;

  // Kills a process at the first word that it copies into lane 0's block.
  void KillInTheMiddleOfAWrite() {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      const PageFaultHook wire(client_.Block(BlockOf(0).index()), [] { raise(SIGKILL); });
      Source(kLanes).WriteShort(WriterOn(0, kVictim));
      _exit(0);
    }
    int status = 0;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  }
};
JB_ON_BOTH_PATHS(WriterTest);

TEST_P(WriterTest, TakesThePathThatWasAskedFor) {
  Write(0, 1);
  EXPECT_EQ(WriterOn(0).UsesRseq(), !IsAtomic());
  EXPECT_EQ(view().State(BlockOf(0).index()).kind(), IsAtomic() ? BlockKind::kAtomic : BlockKind::kRseq);
}

TEST_P(WriterTest, FillsABlockToItsLastWord) {
  Fill(0, 1);
  const Position first = BlockOf(0);
  EXPECT_EQ(view().State(first.index()).used(), kBlockWords);
  Write(0, 1);
  EXPECT_EQ(BlockOf(0).sequence(), first.sequence() + 1);
  EXPECT_EQ(Freeze().findings.required, kPerBlock + 1);
}

TEST_P(WriterTest, NeverSplitsARecord) {
  Write(0, kPerBlock - 1);
  const Position first = BlockOf(0);
  ASSERT_TRUE(sources_[0].WriteLong(WriterOn(0)));
  EXPECT_EQ(view().State(first.index()).used(), kBlockWords - kShortRecordWords);
  EXPECT_EQ(view().State(BlockOf(0).index()).used(), kLongRecordWords);
}

TEST_P(WriterTest, LeavesItsBlockOnceTheHeadIsTooFarPast) {
  Write(0, 1);
  const Position slow = BlockOf(0);
  Advance(1, open_);
  Write(0, 1);
  EXPECT_EQ(BlockOf(0).word, slow.word);
  Advance(1, 1);
  Write(0, 1);
  EXPECT_EQ(BlockOf(0).sequence(), view().Head().sequence());
  EXPECT_EQ(view().State(slow.index()).used(), 2 * kShortRecordWords);
}

TEST_P(WriterTest, OneBusyLaneGetsTheWholePoolAndKeepsTheNewest) {
  Fill(0, 2 * blocks_ + 5);
  const std::vector<uint64_t> serials = Freeze().window.SerialsOf(0);
  ASSERT_EQ(serials.size(), blocks_ * kPerBlock);
  EXPECT_EQ(serials.front(), Written(0) - serials.size());
}

TEST_P(WriterTest, PublishesTheNewestNumberThatItOverwrote) {
  Advance(0, blocks_);
  EXPECT_EQ(view().control->lost, 0);
  Advance(0, 3);
  EXPECT_EQ(view().control->lost, BlockOf(0).sequence() - blocks_);
}

TEST_P(WriterTest, BothPathsShareOneRing) {
  const Writer other(client_, 2, IsAtomic() ? WritePath::kBest : WritePath::kAtomic, 0);
  for (uint32_t i = 0; i < blocks_ * kPerBlock; ++i) {
    Write(0, 1);
    ASSERT_TRUE(sources_[1].WriteShort(other));
  }
  EXPECT_GT(Freeze().findings.required, blocks_ * kPerBlock / 2);
}

TEST_P(WriterTest, ASignalHandlerWritesInTheMiddleOfAWrite) {
  Write(0, 1);
  const PageFaultHook wire(client_.Block(BlockOf(0).index()), [&] { sources_[1].WriteLong(WriterOn(0)); });
  Write(0, 1);
  ASSERT_TRUE(wire.fired());
  EXPECT_EQ(Freeze().findings.required, 3);
}

TEST_P(WriterTest, OthersSkipTheBlockOfAStalledWriter) {
  Write(0, 1);
  const Position held = BlockOf(0);
  uint64_t number_after_laps = 0;
  const PageFaultHook wire(client_.Block(held.index()), [&] {
    Advance(1, 3 * blocks_);
    number_after_laps = view().State(held.index()).sequence();
  });
  Write(0, 1);
  EXPECT_EQ(number_after_laps, held.sequence());
  EXPECT_EQ(Written(1), 3 * blocks_);
  EXPECT_EQ(Freeze().window.SerialsOf(0), (std::vector<uint64_t>{0, 1}));
}

TEST_P(WriterTest, AWriterThatSleptThroughALapLeavesTheNewerBlockAlone) {
  // Far enough into a large pool that the header is not on the page of the head.
  MakePool(std::max<uint32_t>(blocks_, 2 * getpagesize() / sizeof(BlockHeader)));
  while (view().Head().index() != blocks_ - 1) Advance(1, 1);
  const uint32_t drawn = view().Head().index();
  const Writer other(view(), 2, GetParam(), 1);
  const PageFaultHook wire(&client_.headers[drawn], [&] {
    while (view().State(drawn).used() < kBlockWords) sources_[1].WriteShort(other);
  });
  Write(0, 1);
  ASSERT_TRUE(wire.fired());
  EXPECT_EQ(view().State(drawn).used(), kBlockWords);
  EXPECT_GT(Freeze().findings.required, blocks_ / 2 * kPerBlock);
}

TEST_P(WriterTest, PassesOverABlockWithANewerNumberThanItDrew) {
  const Position head = view().Head();
  const BlockState newer = BlockState::Of(head.sequence() + 1, BlockKind::kAtomic, 0, 0);
  view().headers[head.index()].state = newer.word;
  Write(0, 1);
  EXPECT_NE(BlockOf(0).index(), head.index());
  EXPECT_EQ(view().State(head.index()).word, newer.word);
}

TEST_P(WriterTest, AKilledWriterLeavesNoPartOfARecord) {
  Write(0, 2);
  KillInTheMiddleOfAWrite();
  Write(0, 2);
  EXPECT_EQ(Freeze().findings.records, 4);
}

TEST_P(WriterTest, ADeadWritersBlockComesBackIntoUse) {
  Write(0, 1);
  const Position held = BlockOf(0);
  KillInTheMiddleOfAWrite();
  // An rseq writer holds nothing, so there is nothing to free.
  EXPECT_EQ(pool_->Reclaim([](uint16_t writer) { return writer != kVictim; }), IsAtomic() ? 1 : 0);
  EXPECT_EQ(pool_->Reclaim([](uint16_t writer) { return writer == kVictim; }), 0);
  EXPECT_EQ(view().State(held.index()).used(), kShortRecordWords);
  Advance(0, blocks_);
  EXPECT_GT(view().State(held.index()).sequence(), held.sequence());
}

}  // namespace
}  // namespace jankbox::buffer
