#pragma once

#include <sched.h>

#include <cstdint>
#include <vector>

namespace jankbox::buffer {

std::vector<uint32_t> AllowedCpus();  // Ascending.

// Keeps the calling thread on one CPU, and so on one lane, while the object lives.
class PinnedToCpu {
 public:
  explicit PinnedToCpu(uint32_t cpu);
  ~PinnedToCpu();
  PinnedToCpu(const PinnedToCpu&) = delete;
  PinnedToCpu& operator=(const PinnedToCpu&) = delete;

 private:
  cpu_set_t before_{};
};

}  // namespace jankbox::buffer
