#include "bench/pool/survival.h"

#include <algorithm>
#include <cstdio>

#include "buffer/freezer.h"

namespace jankbox::bench {

void PrintSurvival(const char* label, const std::vector<uint64_t>& kept, uint64_t written,
                   uint64_t memory_bytes) {
  const uint64_t oldest = kept.empty() ? 0 : *std::min_element(kept.begin(), kept.end());
  std::vector<bool> is_kept(written - oldest);
  for (const uint64_t stamp : kept) is_kept.at(stamp - oldest) = true;
  uint64_t missing = 0, fragments = 0, run = 0;
  for (const bool present : is_kept) {
    run = present ? run + 1 : 0;
    missing += present ? 0 : 1;
    fragments += run == 1 ? 1 : 0;
  }
  fputs(Format("{} {} {} {}\n", label, static_cast<double>(run * kRecordBytes) / memory_bytes,
               static_cast<double>(missing) / is_kept.size(), fragments)
            .c_str(),
        stdout);
}

std::vector<uint64_t> ValuesIn(buffer::Pool& pool) {
  std::vector<uint64_t> values;
  buffer::Freezer(pool).Copy({.keep = [&](uint64_t, uint64_t, std::span<const uint64_t> words) {
    for (size_t at = 0; at < words.size(); at += events::kWordsOf<events::Counter>) {
      values.push_back(events::Decode<events::Counter>(&words[at]).value);
    }
  }});
  return values;
}

std::vector<uint64_t> ValuesInPerCoreRings(std::span<const uint8_t> lane_by_stamp, size_t lanes,
                                           uint64_t memory_bytes) {
  std::vector<uint64_t> room(lanes, memory_bytes / lanes / kRecordBytes);
  std::vector<uint64_t> values;
  for (size_t stamp = lane_by_stamp.size(); stamp-- > 0;) {
    uint64_t& left = room[lane_by_stamp[stamp]];
    if (left == 0) continue;
    --left;
    values.push_back(stamp);
  }
  return values;
}

}  // namespace jankbox::bench
