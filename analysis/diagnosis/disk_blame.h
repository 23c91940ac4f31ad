#pragma once

#include <cstdint>
#include <vector>

#include "analysis/diagnosis/inquiry.h"

namespace jankbox::analysis {

// One thread's waits for one device.
struct DiskWaits {
  std::vector<Span> spans;  // In order.
  Span longest;
  std::vector<uint32_t> relays;  // Of the longest.
};

// Charges all of their time: to the device where it stalled, and otherwise to the processes whose requests
// it served meanwhile. `pid` is the waiter's process, whose requests are own_io.
void ChargeDiskWaits(Inquiry& inquiry, uint32_t pid, uint32_t device, const DiskWaits& waits, Ledger& ledger);

}  // namespace jankbox::analysis
