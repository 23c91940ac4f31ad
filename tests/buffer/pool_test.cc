#include <gmock/gmock.h>

#include "tests/buffer/page_fault_hook.h"
#include "tests/buffer/pool_fixture.h"

namespace jankbox::buffer {
namespace {

using PoolTest = PoolFixture;
JB_ON_BOTH_PATHS(PoolTest);

TEST_P(PoolTest, RefusesSizesOutOfRangeAndStaysAsItWas) {
  EXPECT_THAT(ErrorOf(pool_->Resize(kBlockBytes)), testing::HasSubstr("give at least"));
  EXPECT_THAT(ErrorOf(pool_->Resize((4 * blocks_ + 1) * kBlockBytes)), testing::HasSubstr("pool.max_size"));
  EXPECT_EQ(pool_->bytes(), blocks_ * kBlockBytes);
  EXPECT_THAT(ErrorOf(Pool::Create({.bytes = 0, .max_bytes = 1 << 20})), testing::HasSubstr("too small"));
}

TEST_P(PoolTest, ClientsCannotTruncateIt) { EXPECT_NE(ftruncate(pool_->fd(), 0), 0); }

TEST_P(PoolTest, IsCompleteFromTheStartUntilItWraps) {
  Advance(0, blocks_);
  EXPECT_EQ(pool_->CompleteSince(), 0);
  Advance(0, 1);
  EXPECT_GT(pool_->CompleteSince(), 0);
}

TEST_P(PoolTest, CompleteSinceIsPastWhatASlowLanePutInALostBlock) {
  Write(0, 1);
  Fill(1, open_);
  Write(0, 1);
  const uint64_t late_stamp = sources_[0].progress().stamp;
  Advance(0, 1);
  Fill(1, blocks_ - open_ - 1);
  const Capture capture = Freeze();
  ASSERT_EQ(capture.window.SerialsOf(0), std::vector<uint64_t>{2});
  EXPECT_GT(pool_->CompleteSince(), late_stamp);
  EXPECT_GE(capture.findings.required, (blocks_ - open_ - 3) * kPerBlock);
}

TEST_P(PoolTest, GrowingKeepsEveryRecordUntilTheNewBlocksAreFull) {
  Advance(0, blocks_ + 7);
  const uint64_t allocated = AllocatedBlocks();
  ASSERT_TRUE(pool_->Resize(3 * blocks_ * kBlockBytes));
  EXPECT_GE(AllocatedBlocks(), allocated + 2 * blocks_);
  Advance(0, 2 * blocks_);
  const std::vector<uint64_t> serials = Freeze().window.SerialsOf(0);
  ASSERT_EQ(serials.size(), 3 * blocks_);
  EXPECT_EQ(serials.front(), 7);
}

TEST_P(PoolTest, ShrinkingKeepsTheNewestAndGivesMemoryBack) {
  Advance(0, blocks_ + 7);
  const uint64_t allocated = AllocatedBlocks();
  ASSERT_TRUE(pool_->Resize(blocks_ / 2 * kBlockBytes));
  EXPECT_EQ(AllocatedBlocks(), allocated - blocks_ / 2);
  const std::vector<uint64_t> serials = Freeze().window.SerialsOf(0);
  ASSERT_EQ(serials.size(), blocks_ / 2);
  EXPECT_EQ(serials.front(), Written(0) - blocks_ / 2);
}

TEST_P(PoolTest, ShrinkingTakesEmptyBlocksFirst) {
  Advance(0, blocks_ / 2);
  ASSERT_TRUE(pool_->Resize(blocks_ / 2 * kBlockBytes));
  EXPECT_EQ(pool_->CompleteSince(), 0);
  EXPECT_EQ(Freeze().findings.required, blocks_ / 2);
}

TEST_P(PoolTest, AHeldBlockKeepsItsMemoryUntilItsWriterIsDone) {
  Write(0, 1);
  const uint32_t held = BlockOf(0).index();
  const uint64_t allocated = AllocatedBlocks();
  const PageFaultHook wire(client_.Block(held), [&] {
    Advance(1, blocks_ - 1);
    EXPECT_TRUE(pool_->Resize(blocks_ / 2 * kBlockBytes));
    EXPECT_EQ(AllocatedBlocks(), allocated - blocks_ / 2 + 1);
  });
  Write(0, 1);
  ASSERT_TRUE(wire.fired());
  pool_->Reclaim([](uint16_t) { return false; });
  EXPECT_EQ(view().State(held).kind(), BlockKind::kRetired);
  EXPECT_EQ(AllocatedBlocks(), allocated - blocks_ / 2);
}

TEST_P(PoolTest, ItsEndErasesTheRecordsThatClientsStillMap) {
  Write(0, 1);
  const uint64_t* record = client_.Block(BlockOf(0).index());
  ASSERT_NE(*record, 0);
  pool_.reset();
  EXPECT_EQ(*record, 0);
  EXPECT_FALSE(sources_[0].WriteShort(WriterOn(0)));
}

}  // namespace
}  // namespace jankbox::buffer
