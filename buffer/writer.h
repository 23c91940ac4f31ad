// Appends records to the pool, with no lock and no system call. One Writer serves all of a process's
// threads, and signal handlers too. A writer that is stopped or killed at any instruction blocks nobody
// and leaves no part of a record behind.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "buffer/layout.h"
#include "buffer/rseq.h"

namespace jankbox::buffer {

enum class WritePath : uint8_t {
  kBest,  // rseq for each thread that has it, and atomics for the rest.
  kAtomic,
};

class Writer {
 public:
  Writer() = default;
  // `id` marks the blocks that this process is writing to, so that they can be freed if it dies. CPU n writes
  // to lane `first_lane` + n; only a simulation of more CPUs needs to set `first_lane`.
  Writer(const PoolView& pool, uint16_t id, WritePath path, uint32_t first_lane = 0);

  // A record's stamp must be read before it is written: complete_since depends on that.
  uint64_t Now() const { return pool_.Now(); }

  // Fails only when the pool is damaged or gone.
  template <size_t N>
  [[gnu::always_inline]] bool Write(const std::array<uint64_t, N>& words) const {
    return __builtin_expect(TryWrite(words), true) || WriteInNewBlock(words);
  }

  // The two halves of Write, for a caller that keeps the second out of its own fast path.
  template <size_t N>
  [[gnu::always_inline]] bool TryWrite(const std::array<uint64_t, N>& words) const {
    const uint32_t cpu = rseq::CurrentCpu(rseq_area_);
    return __builtin_expect(cpu < rseq_cpus_, true) ? TryRseq(cpu, words) : TryAtomic(AtomicLane(cpu), words);
  }
  template <size_t N>
  [[gnu::noinline]] bool WriteInNewBlock(const std::array<uint64_t, N>& words) const {
    for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
      MakeRoom(N);
      if (TryWrite(words)) return true;
    }
    return false;
  }

  bool UsesRseq() const { return rseq::CurrentCpu(rseq_area_) < rseq_cpus_; }
  const PoolView& pool() const { return pool_; }

 private:
  // Each attempt skips one block, so this limits how many busy blocks in a row a writer can get past.
  static constexpr int kMaxAttempts = 2048;

  static bool HasRoom(BlockState state, Position lane, size_t words) {
    return state.sequence() == lane.sequence() && state.used() + words <= kBlockWords;
  }

  template <size_t N>
  [[gnu::always_inline]] bool TryRseq(uint32_t cpu, const std::array<uint64_t, N>& words) const {
    SharedWord& lane = rseq_lanes_[cpu].position;
    const Position at{lane.load(std::memory_order_relaxed)};
    if (at.index() >= pool_.geometry.capacity || !pool_.IsOpen(at.sequence())) return false;
    const BlockState state = pool_.State(at.index());
    return HasRoom(state, at, N) &&
           rseq::CopyAndCommit(rseq_area_, cpu, {lane, at.word}, words,
                               pool_.Block(at.index()) + state.used(),
                               {pool_.headers[at.index()].state, state.word}, state.word + N);
  }

  template <size_t N>
  [[gnu::always_inline]] bool TryAtomic(SharedWord& lane, const std::array<uint64_t, N>& words) const {
    const Position at{lane.load(std::memory_order_acquire)};
    if (at.index() >= pool_.geometry.capacity) return false;
    SharedWord& header = pool_.headers[at.index()].state;
    BlockState state{header.load(std::memory_order_relaxed)};
    if (state.kind() != BlockKind::kAtomic || !HasRoom(state, at, N)) return false;
    const BlockState busy = BlockState::Of(at.sequence(), BlockKind::kBusy, id_, state.used());
    if (!header.compare_exchange_strong(state.word, busy.word, std::memory_order_acquire)) return false;
    // Openness is checked while the block is held, so that a closed block that is not busy can never grow.
    const bool open = pool_.IsOpen(at.sequence());
    if (__builtin_expect(open, true)) {
      uint64_t* destination = pool_.Block(at.index()) + state.used();
#pragma GCC unroll 8
      for (size_t i = 0; i < N; ++i) destination[i] = words[i];
    }
    header.store(state.word + (open ? N : 0), std::memory_order_release);
    return open;
  }

  SharedWord& AtomicLane(uint32_t cpu) const {
    return atomic_lanes_[__builtin_expect(cpu < cpus_, true) ? cpu : CpuFromLibc()].position;
  }
  uint32_t CpuFromLibc() const;

  // Makes one attempt to give this CPU's lane a block with room for `words`.
  void MakeRoom(size_t words) const;
  bool CanTake(Position lane, BlockKind kind, size_t words) const;
  std::optional<Position> ClaimNextBlock(BlockKind kind, uint16_t owner) const;

  PoolView pool_;
  Lane* rseq_lanes_ = nullptr;
  Lane* atomic_lanes_ = nullptr;
  ptrdiff_t rseq_area_ = 0;
  uint32_t cpus_ = 0;
  uint32_t rseq_cpus_ = 0;  // Zero turns the rseq path off.
  uint16_t id_ = 0;
};

}  // namespace jankbox::buffer
