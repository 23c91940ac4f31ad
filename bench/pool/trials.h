// Trials of the real pool, in one process. Each prints a line for every snapshot that it takes.
#pragma once

#include <span>

#include "base/result.h"
#include "base/units.h"
#include "buffer/writer.h"

namespace jankbox::bench {

inline constexpr uint64_t kBTracePoolBytes = 12 * kMiB;

// One simulated core for each rate. Prints the survival in the "pool" and in per-core "rings".
Status RunShape(buffer::WritePath path, std::span<const double> rates);

// Threads that never pause, on the machine's own cores. Prints the survival in the "pool".
Status RunBusy(buffer::WritePath path, uint32_t thread_count);

// Freezes the pool while threads write without pause. Prints "freeze KEPT MISSING": the bytes of records from
// between complete_since and the freeze's start, over the pool's bytes; and how many of those records are
// missing.
Status RunFreezes(buffer::WritePath path, uint32_t thread_count);

}  // namespace jankbox::bench
