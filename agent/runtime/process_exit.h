#pragma once

#include <poll.h>
#include <sys/syscall.h>

#include <cerrno>
#include <csignal>
#include <cstdint>

#include "base/fd.h"

namespace jankbox::agent {

// If the pid has been reused, the answer is only late.
inline bool HasExited(uint32_t pid) {
  if (pid == 0) return false;  // It is in a PID namespace that the agent cannot see.
  const Fd process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (!process) return kill(static_cast<pid_t>(pid), 0) != 0 && errno == ESRCH;
  pollfd exited{.fd = process.get(), .events = POLLIN};
  return poll(&exited, 1, 0) == 1;
}

}  // namespace jankbox::agent
