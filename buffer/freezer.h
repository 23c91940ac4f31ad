// Copies a window out of the pool while writers run on. A window that is still growing is copied in
// rounds, each taking only what is new, so its start is safe even if writers then lap the pool.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "buffer/header_scan.h"
#include "buffer/pool.h"

namespace jankbox::buffer {

class Freezer {
 public:
  struct Request {
    // Returns whether a time on the pool's clock is before the window. Blocks that hold only such records are
    // not copied.
    std::function<bool(uint64_t ticks)> is_too_old = [](uint64_t) { return false; };
    uint64_t room_bytes = ~uint64_t{0};
    // Receives each block's whole records. A block that has grown since the last round is passed again.
    std::function<void(uint64_t sequence, uint64_t opened, std::span<const uint64_t> words)> keep;
  };

  struct Round {
    uint64_t bytes = 0;
    // The rounds so far hold every record that was stamped at or after this, and written before this round.
    uint64_t complete_since = 0;
    bool follows_gap = false;  // Records may be missing between the last round and complete_since.
  };

  explicit Freezer(Pool& pool) : pool_(pool) {}

  // Copies nothing, and returns nothing, if the new blocks need more room than there is.
  std::optional<Round> Copy(const Request& request);

  // Returns the share of the pool that writers have filled since the last round.
  double Turnover() const;

 private:
  std::optional<Round> CopyScanned(const HeaderScan& scan, const Request& request);
  bool IsCopied(const ScannedBlock& block) const;
  bool CopyBlock(const ScannedBlock& block, const Request& request);
  bool LostGrowingBlock(uint64_t lost) const;

  Pool& pool_;
  std::vector<BlockState> copied_;  // The state in which each block was last copied, by its index.
  // As of the last round:
  uint64_t head_ = 0;
  uint64_t complete_since_ = 0;
  uint64_t newest_uncopied_ = 0;  // The newest sequence number of a block that no round copied.
  std::vector<ScannedBlock> unsettled_;
};

}  // namespace jankbox::buffer
