#include <random>

#include "tests/buffer/pool_fixture.h"

namespace jankbox::buffer {
namespace {

class RingTest : public PoolFixture {
 protected:
  void SetState(BlockKind kind, uint16_t owner, uint32_t used, uint64_t sequence = 1) {
    view().headers[3].state = BlockState::Of(sequence, kind, owner, used).word;
  }
  void SetHead(uint64_t sequence, uint32_t index) {
    view().control->head = Position::Of(sequence, index).word;
  }
};
JB_ON_BOTH_PATHS(RingTest);

TEST_P(RingTest, ListsBlocksInTheOrderThatWritersTakeThem) {
  Advance(0, 5);
  ASSERT_TRUE(pool_->Resize(2 * blocks_ * kBlockBytes));
  for (const uint32_t index : pool_->ring().OldestFirst()) {
    Advance(0, 1);
    ASSERT_EQ(BlockOf(0).index(), index);
  }
}

TEST_P(RingTest, StaysIntactAndLeaksNoBlockThroughRandomResizes) {
  std::mt19937 random(1);
  for (int step = 0; step < 100; ++step) {
    const uint32_t blocks = 4 * open_ + random() % (4 * blocks_ - 4 * open_ + 1);
    ASSERT_TRUE(pool_->Resize(blocks * kBlockBytes));
    Advance(random() % kLanes, random() % (2 * blocks_));
    Freeze();
    ASSERT_TRUE(pool_->IsIntact());
    ASSERT_EQ(pool_->ring().size(), blocks);
    ASSERT_LE(pool_->ring().OldestFirst().size(), blocks + kLanes);
  }
}

TEST_P(RingTest, NoticesEachKindOfDamage) {
  const auto ahead = [&] { return view().Head().sequence() + 1; };
  const std::map<std::string, std::function<void()>> damages = {
      {"a link", [&] { view().links[3] = 3; }},
      {"a cursor off the ring", [&] { SetHead(ahead(), blocks_); }},
      {"a cursor outside the pool", [&] { SetHead(ahead(), view().geometry.capacity); }},
      {"a head that went back", [&] { SetHead(ahead() - 2, 0); }},
      {"a head near its last number", [&] { SetHead(kMaxSequence - 9, 0); }},
      {"a loss ahead of the head", [&] { view().control->lost = ahead(); }},
      {"a lane ahead of the head", [&] { LaneWord(1) = Position::Of(ahead(), 0).word; }},
      {"a block ahead of the head", [&] { SetState(BlockKind::kAtomic, 0, 0, ahead()); }},
      {"a retired block on the ring", [&] { SetState(BlockKind::kRetired, 0, 0); }},
      {"an overfull block", [&] { SetState(BlockKind::kAtomic, 0, kBlockWords + 1); }},
      {"a block of no lane", [&] { SetState(BlockKind::kRseq, view().geometry.lanes, 0); }},
  };
  for (const auto& [name, damage] : damages) {
    MakePool(blocks_);
    Advance(0, 5);
    ASSERT_TRUE(pool_->IsIntact());
    damage();
    EXPECT_FALSE(pool_->IsIntact()) << name;
  }
}

TEST_P(RingTest, ADamagedCursorFailsWritesAndResizesForGood) {
  const Position sound = view().Head();
  SetHead(sound.sequence(), view().geometry.capacity);
  EXPECT_FALSE(sources_[0].WriteShort(WriterOn(0)));
  EXPECT_FALSE(pool_->Resize(2 * blocks_ * kBlockBytes));
  view().control->head = sound.word;
  EXPECT_FALSE(pool_->IsIntact());
}

TEST_P(RingTest, NoiseKeepsEveryoneWithinBounds) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    MakePool(blocks_);
    Advance(0, blocks_);
    std::mt19937_64 random(seed);
    const std::span words(reinterpret_cast<uint64_t*>(client_mapping_.data()),
                          view().geometry.blocks_offset() / sizeof(uint64_t));
    // Odd seeds spare the control words, so that the splices get further.
    for (uint64_t& word : words.subspan(seed % 2 * sizeof(Control) / sizeof(uint64_t))) word = random();
    sources_[0].WriteShort(WriterOn(0));
    Freezer(*pool_).Copy({.keep = [](uint64_t, uint64_t, std::span<const uint64_t> block) {
      EXPECT_LE(block.size(), kBlockWords);
    }});
    pool_->Reclaim([](uint16_t) { return true; });
    EXPECT_FALSE(pool_->IsIntact());
  }
}

}  // namespace
}  // namespace jankbox::buffer
