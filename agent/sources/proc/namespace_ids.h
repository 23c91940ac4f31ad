// A thread in a PID namespace has one id there, and another that the kernel's events and our /proc use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace jankbox::agent {

// The process's id for itself, if it is in a PID namespace below ours; otherwise zero.
uint32_t InnerProcessId(uint32_t pid);

// Our id for each live thread of such a process, by the thread's own. It reads up to `most` files.
std::map<uint32_t, uint32_t> OuterThreadIds(uint32_t pid, size_t most);

}  // namespace jankbox::agent
