// The owner is preempted in the middle of a splice: the cursor has moved, and one link is not yet updated.
#include "tests/buffer/page_fault_hook.h"
#include "tests/buffer/pool_fixture.h"

namespace jankbox::buffer {
namespace {

class SpliceTest : public PoolFixture {
 protected:
  // The links of a new ring fill three pages. The cursor stops behind a block whose link is on the middle
  // page, where the owner's only store is the update of that link.
  SpliceTest() {
    MakePool(std::max<uint32_t>(blocks_, 3 * getpagesize() / sizeof(uint32_t)));
    do Advance(0, 1);
    while (BlockOf(0).index() != blocks_ / 2);
  }

  PageFaultHook BeforeTheMend(std::function<void()> action) {
    return {&view().links[blocks_ / 2], std::move(action)};
  }

  void ExpectEveryBlockInUse() {
    EXPECT_TRUE(pool_->IsIntact());
    Advance(0, pool_->ring().size());
    pool_->Reclaim([](uint16_t) { return false; });
    EXPECT_EQ(Freeze().findings.records, pool_->ring().size());
  }
};
JB_ON_BOTH_PATHS(SpliceTest);

TEST_P(SpliceTest, WritersLapAGrowingRing) {
  const PageFaultHook wire = BeforeTheMend([&] { Advance(0, blocks_ + 200); });
  ASSERT_TRUE(pool_->Resize((blocks_ + 100) * kBlockBytes));
  ASSERT_TRUE(wire.fired());
  EXPECT_GT(Freeze().findings.required, 0);
  ExpectEveryBlockInUse();
}

TEST_P(SpliceTest, WritersLapAShrinkingRingIntoTheUnlinkedBlocks) {
  const PageFaultHook wire = BeforeTheMend([&] { Advance(0, blocks_ - 50); });
  ASSERT_TRUE(pool_->Resize((blocks_ - 100) * kBlockBytes));
  ASSERT_TRUE(wire.fired());
  EXPECT_TRUE(pool_->IsIntact());
  Freeze();
  ExpectEveryBlockInUse();
}

TEST_P(SpliceTest, SpareBlocksThatFilledBeforeTheScanAndWereLostAreAGap) {
  Capture capture(*pool_);
  const PageFaultHook wire = BeforeTheMend([&] { Advance(0, 4 * open_); });
  CopyRound(capture);
  ASSERT_TRUE(wire.fired());
  Advance(0, blocks_ - 3 * open_);
  CopyRound(capture);
  EXPECT_TRUE(capture.round.follows_gap);
}

}  // namespace
}  // namespace jankbox::buffer
