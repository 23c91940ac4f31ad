// Assigns blame for the time that a thread waited for a block device.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/diagnosis/context.h"

namespace jankbox::analysis {

// One thread's waits for one device.
struct DiskWaits {
  std::vector<Span> spans;  // In order.
  Span longest;
  std::vector<uint32_t> relays;  // The kernel threads that passed on the longest wait's wake-up.
};

// Blames the device for the time that it was stalled, and for the rest the processes whose requests it
// served. `pid` is the waiter's process, whose requests count as own_io.
void BlameDiskWaits(DiagnosisContext& context, uint32_t pid, uint32_t device, const DiskWaits& waits,
                    BlameTotals& totals);

}  // namespace jankbox::analysis
