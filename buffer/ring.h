// The owner's side of the ring: the order of the blocks, kept where no client can damage it, and the splices
// that change that order while writers run. The cursor is the block that the head will hand out next. One
// thread uses a Ring.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "buffer/layout.h"

namespace jankbox::buffer {

class Ring {
 public:
  // Sets up a blank mapping with `blocks` blocks.
  Ring(const PoolView& pool, uint32_t blocks);

  uint32_t size() const { return static_cast<uint32_t>(order_.size()); }

  // Returns up to `count` blocks that are neither on the ring nor leaving it, in ascending order.
  std::vector<uint32_t> UnusedBlocks(uint32_t count) const;

  // Puts unused blocks just ahead of the cursor, so that writers fill them before they overwrite anything.
  // Insert and Remove fail only if the cursor is damaged.
  bool Insert(std::span<const uint32_t> blocks);
  // Unlinks the blocks just ahead of the cursor, which are the empty ones and then the oldest.
  bool Remove(uint32_t count);
  // Retires each unlinked block that no writer holds any more, and returns those in ascending order.
  // Nobody will touch their memory again.
  std::vector<uint32_t> RetireLeaving();

  // Returns every block that may hold records, in the order in which writers will overwrite them.
  std::vector<uint32_t> OldestFirst() const;

  // Returns whether correct writers could have left the shared links, headers and cursor as they are.
  bool IsIntact();

 private:
  static constexpr uint32_t kUnused = ~uint32_t{0};
  static constexpr uint32_t kLeaving = kUnused - 1;

  bool Holds(uint32_t index) const { return index < places_.size() && places_[index] < kLeaving; }
  uint32_t At(size_t place) const { return order_[place % order_.size()]; }
  std::vector<uint32_t> LinkChain(std::span<const uint32_t> blocks);
  void Renumber();

  PoolView pool_;
  std::vector<uint32_t> order_;
  std::vector<uint32_t> places_;  // For each block, its index in order_, or kLeaving or kUnused.
  std::vector<uint32_t> leaving_;
  uint64_t newest_seen_ = 0;
};

}  // namespace jankbox::buffer
