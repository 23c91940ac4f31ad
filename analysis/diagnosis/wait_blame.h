#pragma once

#include <cstdint>
#include <vector>

#include "analysis/diagnosis/inquiry.h"

namespace jankbox::analysis {

// What a thread waited for.
struct WaitReason {
  Charge charge;                 // Unless there is a device.
  uint32_t device = kNoDevice;   // Who kept it busy is a question about all such waits together.
  Nanos since = -kNever;         // The charge explains the wait only from here on.
  std::vector<uint32_t> relays;  // The kernel threads that passed on the wake-up, nearest first.
};

// `wait` is sleeping, blocked or unseen.
WaitReason FindWaitReason(Inquiry& inquiry, uint32_t tid, const StateInterval& wait);

}  // namespace jankbox::analysis
