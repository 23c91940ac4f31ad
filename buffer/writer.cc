#include "buffer/writer.h"

#include <sched.h>

namespace jankbox::buffer {

Writer::Writer(const PoolView& pool, uint16_t id, WritePath path, uint32_t first_lane)
    : pool_(pool),
      rseq_lanes_(pool.rseq_lanes + first_lane),
      atomic_lanes_(pool.atomic_lanes + first_lane),
      rseq_area_(rseq::AreaOffset()),
      cpus_(pool.geometry.lanes - first_lane),
      rseq_cpus_(rseq::kCanCommit && path == WritePath::kBest ? cpus_ : 0),
      id_(id) {}

uint32_t Writer::CpuFromLibc() const {
  const auto cpu = static_cast<uint32_t>(sched_getcpu());
  return cpu < cpus_ ? cpu : cpu % cpus_;
}

bool Writer::CanTake(Position lane, BlockKind kind, size_t words) const {
  if (lane.index() >= pool_.geometry.capacity || !pool_.IsOpen(lane.sequence())) return false;
  const BlockState state = pool_.State(lane.index());
  return state.kind() == kind && HasRoom(state, lane, words);
}

std::optional<Position> Writer::ClaimNextBlock(BlockKind kind, uint16_t owner) const {
  Position head = pool_.Head();
  const Position drawn = Position::Of(head.sequence() + 1, head.index());
  if (drawn.index() >= pool_.geometry.capacity) return std::nullopt;
  const uint32_t following = pool_.links[drawn.index()].load(std::memory_order_acquire);
  if (following >= pool_.geometry.capacity ||
      !pool_.control->head.compare_exchange_strong(head.word,
                                                   Position::Of(drawn.sequence(), following).word)) {
    return std::nullopt;
  }
  // A newer number on the block means that other writers lapped the ring while this thread was preempted.
  const BlockState state = pool_.State(drawn.index());
  if (state.sequence() >= drawn.sequence() || !pool_.IsReusable(state) ||
      !pool_.Replace(drawn.index(), state, BlockState::Of(drawn.sequence(), kind, owner, 0))) {
    return std::nullopt;
  }
  return drawn;
}

void Writer::MakeRoom(size_t words) const {
  const uint32_t cpu = rseq::CurrentCpu(rseq_area_);
  if (cpu < rseq_cpus_) {
    SharedWord& lane = rseq_lanes_[cpu].position;
    const Position current{lane.load(std::memory_order_relaxed)};
    if (CanTake(current, BlockKind::kRseq, words)) return;
    const auto block = ClaimNextBlock(BlockKind::kRseq, &rseq_lanes_[cpu] - pool_.rseq_lanes);
    if (!block || block->sequence() <= current.sequence()) return;
    // The open time is stored in the same sequence that installs the block in the lane, because once the lane
    // has advanced, another writer may own the block. If the sequence fails the block stays empty, and is
    // reusable as soon as the lane passes its number.
    rseq::CopyAndCommit(rseq_area_, cpu, {lane, current.word}, std::array{pool_.NowInOrder()},
                        &pool_.headers[block->index()].opened, {lane, current.word}, block->word);
    return;
  }

  SharedWord& lane = AtomicLane(cpu);
  if (CanTake({lane.load(std::memory_order_acquire)}, BlockKind::kAtomic, words)) return;
  const auto block = ClaimNextBlock(BlockKind::kBusy, id_);
  if (!block) return;
  BlockHeader& header = pool_.headers[block->index()];
  header.opened.store(pool_.NowInOrder(), std::memory_order_release);
  header.state.store(BlockState::Of(block->sequence(), BlockKind::kAtomic, 0, 0).word,
                     std::memory_order_release);
  PoolView::RaiseTo(lane, block->word);
}

}  // namespace jankbox::buffer
