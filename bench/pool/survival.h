// The BTrace paper's measures (Wang et al., ASPLOS 2025) of what a tracer has kept. Every event has a
// logical stamp, counting up from zero.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "buffer/pool.h"
#include "buffer/writer.h"
#include "events/record_codec.h"

namespace jankbox::bench {

inline constexpr uint64_t kRecordBytes = events::kWordsOf<events::Counter> * sizeof(uint64_t);

// Prints "LABEL LATEST LOSS FRAGMENTS" for the stamps that were kept, of `written`:
// the newest run with none missing, as record bytes over `memory_bytes`; the share of stamps missing
// since the oldest that was kept; and the number of runs.
void PrintSurvival(const char* label, const std::vector<uint64_t>& kept, uint64_t written,
                   uint64_t memory_bytes);

// The value of each counter in a freeze of the pool.
std::vector<uint64_t> ValuesIn(buffer::Pool& pool);

// What ideal per-core rings, with no padding and no headers, would keep of events on these lanes.
std::vector<uint64_t> ValuesInPerCoreRings(std::span<const uint8_t> lane_by_stamp, size_t lanes,
                                           uint64_t memory_bytes);

inline void WriteCounter(const buffer::Writer& writer, uint32_t thread, uint64_t value, uint64_t now) {
  // A write that fails shows up as a missing stamp.
  writer.Write(events::Encode(events::Counter{{.tid = thread}, static_cast<int64_t>(value)}, now));
}

}  // namespace jankbox::bench
