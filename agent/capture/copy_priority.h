// Keeps the calling thread on its CPU while it copies a window out of the pool, where it has the right to.
// Writers at full speed get through a small pool and its spare blocks in a few time slices, so a copy that
// waits its turn among many of them can lose the whole window.
#pragma once

#include <sched.h>

#include <cstdint>

#include "base/units.h"

namespace jankbox::agent {

class CopyPriority {
 public:
  explicit CopyPriority(uint64_t pool_bytes)
      : raised_(pool_bytes <= kLargestPool && sched_getscheduler(0) == SCHED_OTHER &&
                Schedule(SCHED_FIFO, 1)) {}
  CopyPriority(const CopyPriority&) = delete;
  CopyPriority& operator=(const CopyPriority&) = delete;
  ~CopyPriority() {
    if (raised_) Schedule(SCHED_OTHER, 0);
  }

 private:
  // Writers take longer to overwrite a larger pool than a thread waits for a CPU, and copying it would hold
  // the CPU for longer than a frame or two.
  static constexpr uint64_t kLargestPool = 32 * kMiB;

  static bool Schedule(int policy, int priority) {
    const sched_param parameters{.sched_priority = priority};
    return sched_setscheduler(0, policy, &parameters) == 0;
  }

  bool raised_;
};

}  // namespace jankbox::agent
