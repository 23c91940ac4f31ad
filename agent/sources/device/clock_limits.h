// How fast each CPU may be clocked. The kernel's event tells only of changes, and names only one CPU of
// those that share a clock, so sysfs is read for the rest. Most virtual machines have no such files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace jankbox::agent {

struct ClockPolicy {
  std::vector<uint16_t> cpus;
  uint32_t limit_khz = 0;
  uint32_t top_khz = 0;
};

std::vector<ClockPolicy> ReadClockPolicies(const std::string& folder = "/sys/devices/system/cpu/cpufreq");

}  // namespace jankbox::agent
