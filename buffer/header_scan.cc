#include "buffer/header_scan.h"

#include <algorithm>

namespace jankbox::buffer {
namespace {

// A processor may read the cycle counter after loads that follow it in the program.
constexpr uint64_t kReorderingTicks = 4096;

}  // namespace

HeaderScan HeaderScan::Of(const PoolView& pool, std::span<const uint32_t> indexes) {
  HeaderScan scan{.open_blocks = pool.geometry.open_blocks};
  scan.blocks.reserve(indexes.size());
  for (const uint32_t index : indexes) {
    const BlockState first = pool.State(index);
    const bool reusable = pool.IsReusable(first);
    const uint64_t opened = pool.headers[index].opened.load(std::memory_order_acquire);
    // A block that was claimed during the scan holds no old records, and `lost` accounts for those that it
    // held.
    const BlockState second = pool.State(index);
    if (second.sequence() != first.sequence() || first.used() > kBlockWords) continue;
    const bool settled = reusable && second.word == first.word;
    if (first.used() > 0 || !settled) scan.blocks.push_back({index, settled, first, opened});
  }
  scan.lost = pool.control->lost.load();
  scan.finished = pool.NowInOrder();
  return scan;
}

uint64_t HeaderScan::CompleteSince(uint64_t last_missing) const {
  if (last_missing == 0) return 0;
  uint64_t earliest = finished;
  for (const ScannedBlock& block : blocks) {
    if (block.state.used() > 0 && block.state.sequence() > last_missing + open_blocks) {
      earliest = std::min(earliest, block.opened);
    }
  }
  return earliest + kReorderingTicks;
}

}  // namespace jankbox::buffer
