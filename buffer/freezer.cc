#include "buffer/freezer.h"

#include <algorithm>
#include <cstring>

namespace jankbox::buffer {
namespace {

// This read races with a writer that reuses the block, by design: the caller then sees the block's new
// sequence number and discards the copy. ThreadSanitizer cannot know that, so the function is exempt from it,
// and avoids memcpy, which ThreadSanitizer intercepts.
[[gnu::no_sanitize_thread]] void ReadSpeculatively(uint64_t* copy, const uint64_t* block, size_t words) {
#if defined(__SANITIZE_THREAD__)
  for (size_t i = 0; i < words; ++i) copy[i] = static_cast<const volatile uint64_t*>(block)[i];
#else
  memcpy(copy, block, words * sizeof(uint64_t));
  std::atomic_thread_fence(std::memory_order_acquire);
#endif
}

// Returns the newest sequence number of a block that holds only records from before the window.
uint64_t LastTooOld(const HeaderScan& scan, const Freezer::Request& request) {
  uint64_t newest_opened_before = 0;
  for (auto block = scan.blocks.rbegin(); block != scan.blocks.rend(); ++block) {
    if (block->state.used() > 0 && block->state.sequence() > newest_opened_before &&
        request.is_too_old(block->opened)) {
      newest_opened_before = block->state.sequence();
    }
  }
  return newest_opened_before > scan.open_blocks ? newest_opened_before - scan.open_blocks - 1 : 0;
}

}  // namespace

std::optional<Freezer::Round> Freezer::Copy(const Request& request) {
  // The head is read before the spare blocks are inserted, because writers may fill those at once, and only a
  // later round copies them.
  const uint64_t head = pool_.view().Head().sequence();
  std::optional<Round> round;
  pool_.WithSpareBlocks([&](std::span<const uint32_t> blocks) {
    round = CopyScanned(HeaderScan::Of(pool_.view(), blocks), request);
  });
  if (round) head_ = head;
  return round;
}

double Freezer::Turnover() const {
  return static_cast<double>(pool_.view().Head().sequence() - head_) / pool_.ring().size();
}

std::optional<Freezer::Round> Freezer::CopyScanned(const HeaderScan& scan, const Request& request) {
  const uint64_t too_old = LastTooOld(scan, request);
  const auto is_wanted = [&](const ScannedBlock& block) {
    return block.state.used() > 0 && block.state.sequence() > too_old && !IsCopied(block);
  };
  Round round;
  for (const ScannedBlock& block : scan.blocks) {
    if (is_wanted(block)) round.bytes += block.state.used() * sizeof(uint64_t);
  }
  if (round.bytes > request.room_bytes) return std::nullopt;

  uint64_t lost = scan.lost;
  for (const ScannedBlock& block : scan.blocks) {
    if (is_wanted(block) && !CopyBlock(block, request)) lost = std::max(lost, block.state.sequence());
  }

  const uint64_t last_missing = std::max(lost, too_old);
  round.complete_since = scan.CompleteSince(last_missing);
  if (head_ != 0) {
    round.follows_gap = LostGrowingBlock(lost);
    if (!round.follows_gap) round.complete_since = std::min(round.complete_since, complete_since_);
  }
  const uint64_t newest_uncopied =
      head_ == 0 || round.follows_gap ? last_missing : std::min(last_missing, newest_uncopied_);
  unsettled_.clear();
  for (const ScannedBlock& block : scan.blocks) {
    if (!block.settled && block.state.sequence() > newest_uncopied) unsettled_.push_back(block);
  }
  newest_uncopied_ = newest_uncopied;
  complete_since_ = round.complete_since;
  return round;
}

bool Freezer::IsCopied(const ScannedBlock& block) const {
  return block.index < copied_.size() && copied_[block.index].sequence() == block.state.sequence() &&
         copied_[block.index].used() == block.state.used();
}

bool Freezer::CopyBlock(const ScannedBlock& block, const Request& request) {
  uint64_t words[kBlockWords];
  ReadSpeculatively(words, pool_.view().Block(block.index), block.state.used());
  if (pool_.view().State(block.index).sequence() != block.state.sequence()) return false;
  request.keep(block.state.sequence(), block.opened, {words, block.state.used()});
  if (block.index >= copied_.size()) copied_.resize(block.index + 1);
  copied_[block.index] = block.state;
  return true;
}

// Returns whether a block that could still grow after the last round has been overwritten since. A block
// could grow if it was open then, or if a preempted writer was about to write to it.
bool Freezer::LostGrowingBlock(uint64_t lost) const {
  if (lost + pool_.view().geometry.open_blocks >= head_) return true;
  return std::any_of(unsettled_.begin(), unsettled_.end(), [&](const ScannedBlock& block) {
    return pool_.view().State(block.index).sequence() != block.state.sequence();
  });
}

}  // namespace jankbox::buffer
