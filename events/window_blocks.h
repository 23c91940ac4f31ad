// The file of pool blocks in a frozen window. Each block is three words (its sequence number, its open
// time on the pool's clock, and its length in words) and then its records. A block that was copied
// while still open appears again, longer.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "events/clock_map.h"

namespace jankbox::events {

inline constexpr size_t kBlockPrefixWords = 3;

struct StoredBlock {
  uint64_t sequence;
  uint64_t opened_ticks;
  std::span<const uint64_t> words;
};

// Returns false if the file ends inside a block.
bool ForEachBlock(std::span<const uint64_t> file, auto consume) {
  while (!file.empty()) {
    if (file.size() < kBlockPrefixWords || file[2] > file.size() - kBlockPrefixWords) return false;
    const StoredBlock block{file[0], file[1], file.subspan(kBlockPrefixWords, file[2])};
    file = file.subspan(kBlockPrefixWords + block.words.size());
    consume(block);
  }
  return true;
}

// Returns the time of the record that starts with `first_word`, in a block that opened at `opened`.
Nanos MonoOf(uint64_t first_word, ClockPair opened, const ClockMap& clock);

void AppendBlock(std::string& file, uint64_t sequence, uint64_t opened_ticks,
                 std::span<const uint64_t> words);

struct TimedRecord {
  Nanos mono;
  const uint64_t* words;  // Inside the file, with a sound kind and length: pass it to Visit.
};

struct WindowRecords {
  // Sorted by time. Records of one moment keep the order in which they were written. Some lie outside the
  // window, since blocks are copied whole.
  std::vector<TimedRecord> records;
  // A damaged block is read up to its first invalid record.
  uint64_t damaged_blocks = 0;
};

// `file` must be 8-byte aligned and outlive the result. A record stamped after `latest` is unsound.
WindowRecords ReadWindowBlocks(std::string_view file, const ClockMap& clock, Nanos latest);

}  // namespace jankbox::events
