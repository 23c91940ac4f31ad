#include "agent/capture/block_filter.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <vector>

#include "events/record_codec.h"
#include "events/window_blocks.h"

namespace jankbox::agent {
namespace {

// Thinning a thread with fewer switches than this would lose more than it saves.
constexpr size_t kLeastFlood = 1000;
// A flood shows in a sample of the blocks, which is quick enough that the kernel's rings do not fill
// meanwhile.
constexpr size_t kSampledEvery = 8;
constexpr size_t kBlocksBetweenDrains = 256;
constexpr size_t kMaxThinnedThreads = 4096;

// Returns the length of the first record. Apps can write anything into a block, so the rest of a block that
// is unsound counts as one record, which the packer reports as damage.
size_t NextLength(std::span<const uint64_t> words, bool& is_sound) {
  const size_t length = events::LengthOf(words[0]);
  is_sound = length != 0 && length <= words.size();
  return is_sound ? length : words.size();
}

}  // namespace

bool BlockFilter::ThinFloodingThreads(std::span<const uint64_t> file, const std::set<uint32_t>& spared) {
  std::unordered_map<uint32_t, size_t> switches;
  size_t total = 0, blocks = 0;
  events::ForEachBlock(file, [&](const events::StoredBlock& block) {
    if (blocks++ % kSampledEvery != 0) return;
    bool is_sound = false;
    for (std::span rest = block.words; !rest.empty();) {
      const size_t length = NextLength(rest, is_sound);
      if (is_sound && events::KindOf(rest[0]) == events::Kind::kSchedSwitch) {
        const uint32_t tid = events::Decode<events::SchedSwitch>(rest.data()).prev_tid;
        if (tid != 0) ++switches[tid], ++total;
      }
      rest = rest.subspan(length);
    }
  });
  std::vector<std::pair<uint32_t, size_t>> busiest(switches.begin(), switches.end());
  std::sort(busiest.begin(), busiest.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  const size_t known = thinned_threads_.size();
  size_t left = total;
  for (const auto& [tid, count] : busiest) {
    if (left < total / 10 || count * kSampledEvery < kLeastFlood ||
        thinned_threads_.size() >= kMaxThinnedThreads)
      break;
    if (!spared.contains(tid)) thinned_threads_.insert(tid);
    left -= count;
  }
  return thinned_threads_.size() > known;
}

// The records that are never cut are few, and the packer needs the earlier ones for names and samples.
bool BlockFilter::IsCut(const uint64_t* record, events::ClockPair opened) const {
  using enum events::Kind;
  const events::Kind kind = events::KindOf(record[0]);
  const bool can_flood = kind < events::kFirstAgentKind || kind == kSchedSwitch || kind == kSchedWaking ||
                         kind == kRequestDone || kind == kFileAccess;
  return cut_before_ != 0 && can_flood && events::MonoOf(record[0], opened, clock_) < cut_before_;
}

bool BlockFilter::IsThinned(const uint64_t* record) const {
  const auto is_thinned_or_idle = [&](uint32_t tid) { return tid == 0 || thinned_threads_.contains(tid); };
  if (events::KindOf(record[0]) == events::Kind::kSchedSwitch) {
    const auto change = events::Decode<events::SchedSwitch>(record);
    return is_thinned_or_idle(change.prev_tid) && is_thinned_or_idle(change.next_tid);
  }
  return events::KindOf(record[0]) == events::Kind::kSchedWaking &&
         thinned_threads_.contains(events::Decode<events::SchedWaking>(record).tid);
}

size_t BlockFilter::Apply(std::span<uint64_t> file, const std::function<void()>& keep_up) {
  if (cut_before_ == 0 && thinned_threads_.empty()) return file.size();
  // The output never overtakes the input, since it only leaves words out.
  uint64_t* out = file.data();
  size_t blocks = 0;
  events::ForEachBlock(file, [&](const events::StoredBlock& block) {
    if (++blocks % kBlocksBetweenDrains == 0) keep_up();
    const events::ClockPair opened{.ticks = block.opened_ticks, .mono = clock_.ToMono(block.opened_ticks)};
    uint64_t* const first = out + events::kBlockPrefixWords;
    uint64_t* last = first;
    bool is_sound = false;
    for (std::span rest = block.words; !rest.empty();) {
      const size_t length = NextLength(rest, is_sound);
      const bool is_cut = is_sound && IsCut(rest.data(), opened);
      if (is_sound && !is_cut && IsThinned(rest.data())) {
        ++thinned_events_;
      } else if (!is_cut) {
        memmove(last, rest.data(), length * sizeof(uint64_t));
        last += length;
      }
      rest = rest.subspan(length);
    }
    if (last == first) return;
    out[0] = block.sequence;
    out[1] = block.opened_ticks;
    out[2] = last - first;
    out = last;
  });
  return out - file.data();
}

}  // namespace jankbox::agent
