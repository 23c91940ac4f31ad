#include "tests/buffer/cpus.h"

#include <stdexcept>

namespace jankbox::buffer {

std::vector<uint32_t> AllowedCpus() {
  cpu_set_t allowed{};
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) throw std::runtime_error("cannot list the CPUs");
  std::vector<uint32_t> cpus;
  for (uint32_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

PinnedToCpu::PinnedToCpu(uint32_t cpu) {
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  if (sched_getaffinity(0, sizeof before_, &before_) != 0 || sched_setaffinity(0, sizeof only, &only) != 0) {
    throw std::runtime_error("cannot pin the thread");
  }
}

PinnedToCpu::~PinnedToCpu() { sched_setaffinity(0, sizeof before_, &before_); }

}  // namespace jankbox::buffer
