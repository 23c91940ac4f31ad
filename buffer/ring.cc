#include "buffer/ring.h"

#include <algorithm>
#include <optional>

namespace jankbox::buffer {
namespace {

constexpr int kMaxCursorAttempts = 10000;
// Neighbours on the ring are written by different CPUs, so their headers must not share a cache line.
constexpr size_t kHeadersPerLinePair = alignof(Lane) / sizeof(BlockHeader);

// Moves the cursor to the block that `choose` picks, given the current one, and returns the block that the
// cursor was at. The move uses up a sequence number, so every writer that has already read a link must start
// over.
template <class Chooser>
std::optional<uint32_t> MoveCursor(const PoolView& pool, Chooser choose) {
  for (int attempt = 0; attempt < kMaxCursorAttempts; ++attempt) {
    Position head = pool.Head();
    const std::optional<uint32_t> target = choose(head.index());
    if (!target) break;
    if (pool.control->head.compare_exchange_strong(head.word,
                                                   Position::Of(head.sequence() + 1, *target).word)) {
      return head.index();
    }
  }
  return std::nullopt;
}

}  // namespace

Ring::Ring(const PoolView& pool, uint32_t blocks) : pool_(pool) {
  // Blank lanes hold number zero, which must count as closed.
  const uint64_t first_sequence = pool_.geometry.open_blocks + 1;
  pool_.control->head.store(Position::Of(first_sequence, 0).word);
  order_ = LinkChain(UnusedBlocks(blocks));
  pool_.links[order_.back()].store(order_.front());
  Renumber();
}

std::vector<uint32_t> Ring::UnusedBlocks(uint32_t count) const {
  std::vector<uint32_t> blocks;
  for (uint32_t index = 0; index < pool_.geometry.capacity && blocks.size() < count; ++index) {
    if (index >= places_.size() || places_[index] == kUnused) blocks.push_back(index);
  }
  return blocks;
}

std::vector<uint32_t> Ring::LinkChain(std::span<const uint32_t> blocks) {
  // A block that carries the current sequence number rejects any writer that drew it before it was retired.
  const BlockState empty = BlockState::Of(pool_.Head().sequence(), BlockKind::kAtomic, 0, 0);
  std::vector<uint32_t> chain;
  chain.reserve(blocks.size());
  for (size_t first = 0; first < kHeadersPerLinePair; ++first) {
    for (size_t i = first; i < blocks.size(); i += kHeadersPerLinePair) {
      pool_.headers[blocks[i]].state.store(empty.word, std::memory_order_release);
      if (!chain.empty()) pool_.links[chain.back()].store(blocks[i], std::memory_order_release);
      chain.push_back(blocks[i]);
    }
  }
  places_.resize(std::max<size_t>(places_.size(), blocks.back() + 1), kUnused);
  return chain;
}

void Ring::Renumber() {
  for (uint32_t place = 0; place < size(); ++place) places_[order_[place]] = place;
}

bool Ring::Insert(std::span<const uint32_t> blocks) {
  if (blocks.empty()) return true;
  const std::vector<uint32_t> chain = LinkChain(blocks);
  const auto oldest = MoveCursor(pool_, [&](uint32_t cursor) -> std::optional<uint32_t> {
    if (!Holds(cursor)) return std::nullopt;
    pool_.links[chain.back()].store(cursor, std::memory_order_release);
    return chain.front();
  });
  if (!oldest) return false;
  // Writers that lap the ring before this store skip the new chain once. They raise `lost` for whatever they
  // overwrite instead.
  pool_.links[At(places_[*oldest] + size() - 1)].store(chain.front(), std::memory_order_release);
  order_.insert(order_.begin() + places_[*oldest], chain.begin(), chain.end());
  Renumber();
  return true;
}

bool Ring::Remove(uint32_t count) {
  if (count == 0) return true;
  const auto first = MoveCursor(pool_, [&](uint32_t cursor) -> std::optional<uint32_t> {
    if (!Holds(cursor)) return std::nullopt;
    return At(places_[cursor] + count);
  });
  if (!first) return false;
  const uint32_t place = places_[*first];
  pool_.links[At(place + size() - 1)].store(At(place + count), std::memory_order_release);

  std::rotate(order_.begin(), order_.begin() + place, order_.end());
  for (uint32_t i = 0; i < count; ++i) places_[order_[i]] = kLeaving;
  leaving_.insert(leaving_.end(), order_.begin(), order_.begin() + count);
  order_.erase(order_.begin(), order_.begin() + count);
  Renumber();
  // Writers that lapped the ring before the link was updated may have taken the cursor into the unlinked
  // chain, or be about to. So the cursor is moved back onto the ring.
  return MoveCursor(pool_,
                    [&](uint32_t cursor) { return std::optional(Holds(cursor) ? cursor : order_.front()); })
      .has_value();
}

std::vector<uint32_t> Ring::RetireLeaving() {
  std::vector<uint32_t> retired;
  std::erase_if(leaving_, [&](uint32_t index) {
    const BlockState state = pool_.State(index);
    if (!pool_.IsReusable(state) || !pool_.Replace(index, state, BlockState{})) return false;
    places_[index] = kUnused;
    retired.push_back(index);
    return true;
  });
  if (!retired.empty()) {
    leaving_.shrink_to_fit();
    order_.shrink_to_fit();
  }
  std::sort(retired.begin(), retired.end());
  return retired;
}

std::vector<uint32_t> Ring::OldestFirst() const {
  const uint32_t cursor = pool_.Head().index();
  const auto oldest = order_.begin() + (Holds(cursor) ? places_[cursor] : 0);
  std::vector<uint32_t> blocks = leaving_;
  blocks.insert(blocks.end(), oldest, order_.end());
  blocks.insert(blocks.end(), order_.begin(), oldest);
  return blocks;
}

bool Ring::IsIntact() {
  const Geometry& geometry = pool_.geometry;
  uint64_t newest = std::max(newest_seen_, pool_.control->lost.load());
  uint32_t previous = order_.back();
  for (const uint32_t index : order_) {
    const BlockState state = pool_.State(index);
    if (pool_.links[previous].load(std::memory_order_relaxed) != index ||
        state.kind() == BlockKind::kRetired || state.used() > kBlockWords ||
        (state.kind() == BlockKind::kRseq && state.owner() >= geometry.lanes)) {
      return false;
    }
    newest = std::max(newest, state.sequence());
    previous = index;
  }
  for (const Lane& lane : std::span(pool_.rseq_lanes, 2 * size_t{geometry.lanes})) {
    newest = std::max(newest, Position{lane.position.load()}.sequence());
  }
  // The head is read last, since it only moves forward. A pool near the end of its numbers, after
  // 128 TiB of records, is replaced as a damaged one is.
  const Position head = pool_.Head();
  newest_seen_ = head.sequence();
  return Holds(head.index()) && newest <= head.sequence() && head.sequence() < kMaxSequence / 2;
}

}  // namespace jankbox::buffer
