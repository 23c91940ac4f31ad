// Finds how a process ended without the kernel's events, which an agent that is not root does not get.
#pragma once

#include <cstdint>

#include "base/fd.h"

namespace jankbox::agent {

class ExitStatus {
 public:
  explicit ExitStatus(uint32_t pid);

  // Returns the signal that ended the process. Returns zero if it lives or has exited, and before Linux 6.15
  // also if its parent has already collected it.
  int FatalSignal() const;

 private:
  uint32_t pid_;
  Fd pidfd_;
};

}  // namespace jankbox::agent
