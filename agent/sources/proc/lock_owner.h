// Finds who holds what a stuck thread waits for. It reads the app's memory, which can block, so it never
// runs on the agent's main thread. Only a thread id comes out: no address, and nothing else that was read.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "events/records.h"

namespace jankbox::agent {

struct LockOwner {
  events::WaitKind kind = events::WaitKind::kNone;
  uint32_t tid = 0;
  bool gone = false;  // The owner exited without releasing the lock.
};

// `syscall_line` is the text of the thread's /proc/PID/task/TID/syscall. Futexes are read as glibc lays them
// out. Condition variables, semaphores, pipes and sockets have no owner.
std::optional<LockOwner> FindLockOwner(uint32_t pid, std::string_view syscall_line);

}  // namespace jankbox::agent
