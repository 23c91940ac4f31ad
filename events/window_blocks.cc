#include "events/window_blocks.h"

#include <algorithm>

#include "events/record_codec.h"

namespace jankbox::events {
namespace {

// The longest copy of each block, by sequence number.
std::vector<StoredBlock> DistinctBlocks(std::string_view file, uint64_t& damaged) {
  std::vector<StoredBlock> blocks;
  const std::span words(reinterpret_cast<const uint64_t*>(file.data()), file.size() / sizeof(uint64_t));
  if (!ForEachBlock(words, [&](const StoredBlock& block) { blocks.push_back(block); })) ++damaged;
  std::sort(blocks.begin(), blocks.end(), [](const StoredBlock& a, const StoredBlock& b) {
    return a.sequence != b.sequence ? a.sequence < b.sequence : a.words.size() > b.words.size();
  });
  const auto same = [](const StoredBlock& a, const StoredBlock& b) { return a.sequence == b.sequence; };
  blocks.erase(std::unique(blocks.begin(), blocks.end(), same), blocks.end());
  return blocks;
}

// Returns whether the whole block was sound.
template <class Consumer>
bool ForEachRecord(const StoredBlock& block, Consumer consume) {
  for (std::span rest = block.words; !rest.empty();) {
    const size_t length = LengthOf(rest[0]);
    if (length == 0 || length > rest.size() || !consume(rest.data())) return false;
    rest = rest.subspan(length);
  }
  return true;
}

}  // namespace

Nanos MonoOf(uint64_t first_word, ClockPair opened, const ClockMap& clock) {
  return KindOf(first_word) < kFirstAgentKind ? clock.ToMono(StampOf(first_word, opened.ticks))
                                              : static_cast<Nanos>(StampOf(first_word, opened.mono));
}

void AppendBlock(std::string& file, uint64_t sequence, uint64_t opened_ticks,
                 std::span<const uint64_t> words) {
  const uint64_t prefix[kBlockPrefixWords] = {sequence, opened_ticks, words.size()};
  file.append(reinterpret_cast<const char*>(prefix), sizeof prefix);
  file.append(reinterpret_cast<const char*>(words.data()), words.size_bytes());
}

WindowRecords ReadWindowBlocks(std::string_view file, const ClockMap& clock, Nanos latest) {
  WindowRecords result;
  const std::vector<StoredBlock> blocks = DistinctBlocks(file, result.damaged_blocks);

  // Counting first spares the copies, and the peak memory, of a growing vector.
  size_t count = 0;
  for (const StoredBlock& block : blocks) ForEachRecord(block, [&](const uint64_t*) { return ++count; });
  result.records.reserve(count);

  for (const StoredBlock& block : blocks) {
    const ClockPair opened{.ticks = block.opened_ticks, .mono = clock.ToMono(block.opened_ticks)};
    const bool sound = ForEachRecord(block, [&](const uint64_t* words) {
      const Nanos mono = MonoOf(words[0], opened, clock);
      if (mono < 0 || mono > latest) return false;
      result.records.push_back({mono, words});
      return true;
    });
    if (!sound) ++result.damaged_blocks;
  }
  std::stable_sort(result.records.begin(), result.records.end(),
                   [](const TimedRecord& a, const TimedRecord& b) { return a.mono < b.mono; });
  return result;
}

}  // namespace jankbox::events
