// One pass over the block headers, which tells what the pool holds without reading any record.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "buffer/layout.h"

namespace jankbox::buffer {

struct ScannedBlock {
  uint32_t index;
  bool settled;  // No write could be under way.
  BlockState state;
  uint64_t opened;
};

struct HeaderScan {
  static HeaderScan Of(const PoolView& pool, std::span<const uint32_t> indexes);

  // Returns a time after which no record went into any block numbered `last_missing` or lower.
  //
  // A writer reads the clock and then checks that its block is open, so such a record was stamped
  // before the head passed `last_missing` + open_blocks. Every block past that was opened later still.
  // The start of the oldest block would not do: slower lanes go on filling blocks that are older.
  uint64_t CompleteSince(uint64_t last_missing) const;

  uint32_t open_blocks = 0;
  std::vector<ScannedBlock> blocks;  // The blocks that have records, or may be about to get one.
  uint64_t lost = 0;                 // Control::lost, read after the headers.
  // The pool's clock, also read after the headers.
  uint64_t finished = 0;
};

}  // namespace jankbox::buffer
