// The owner of a block pool: its memory, its size and its health. One thread uses it, while any number
// of processes write through their own Writer.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "base/memory_file.h"
#include "base/result.h"
#include "buffer/layout.h"
#include "buffer/ring.h"

namespace jankbox::buffer {

// Returns whether the kernel keeps time by the cycle counter, which shows that all CPUs agree on the counter.
bool CycleCounterIsTrusted();

class Pool {
 public:
  struct Options {
    uint64_t bytes = 0;
    uint64_t max_bytes = 0;
    bool cycle_counter = false;
    uint32_t lanes = 0;  // Zero: one for each CPU.
  };

  static Result<std::unique_ptr<Pool>> Create(const Options& options);
  // Erases the records and frees the memory, though clients may still have it mapped.
  ~Pool();

  int fd() const { return file_.get(); }  // Sealed against truncation.
  const PoolView& view() const { return view_; }
  const Ring& ring() const { return ring_; }
  uint64_t bytes() const { return uint64_t{ring_.size()} * kBlockBytes; }

  // Growing keeps every record, and shrinking keeps the newest.
  Status Resize(uint64_t bytes);
  Status CheckSize(uint64_t bytes) const;

  // Runs `read` while writers fill spare blocks, so that they overwrite nothing until they have written a
  // whole pool more. `read` receives the blocks that were there before, oldest first. Spare blocks take
  // memory only as they are used. Afterwards the used ones stay, and as many of the oldest blocks are
  // removed.
  void WithSpareBlocks(const std::function<void(std::span<const uint32_t>)>& read);

  // Returns the time, on the pool's clock, from which no record is missing, or zero if nothing has been
  // overwritten.
  uint64_t CompleteSince() const;

  // Frees the blocks that dead writers were in the middle of, and the memory of blocks that a writer
  // still held when they left the ring. Returns how many blocks writers are still in the middle of.
  size_t Reclaim(const std::function<bool(uint16_t writer)>& is_dead);

  // A damaged pool cannot be repaired while writers use it, so the caller must replace it.
  bool IsIntact() { return spliced_cleanly_ && ring_.IsIntact(); }

 private:
  Pool(Fd file, Mapping mapping, const Geometry& geometry, uint32_t blocks, uint64_t max_bytes);

  void Prefault(std::span<const uint32_t> ascending) const;
  void ReleaseRetired();

  Fd file_;
  Mapping mapping_;
  PoolView view_;
  Ring ring_;
  uint64_t max_bytes_;
  bool spliced_cleanly_ = true;
};

}  // namespace jankbox::buffer
