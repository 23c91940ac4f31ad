#include "agent/sources/device/clock_limits.h"

#include "agent/sources/attribute.h"

namespace jankbox::agent {

std::vector<ClockPolicy> ReadClockPolicies(const std::string& folder) {
  std::vector<ClockPolicy> policies;
  const auto entries = ListFolder(folder);
  if (!entries) return policies;
  for (const std::string& entry : *entries) {
    if (!entry.starts_with("policy")) continue;
    const auto read = [&](std::string_view file) {
      return ReadAttribute(Format("{}/{}/{}", folder, entry, file));
    };
    ClockPolicy policy{.limit_khz = ParseNumber<uint32_t>(read("scaling_max_freq")).value_or(0),
                       .top_khz = ParseNumber<uint32_t>(read("cpuinfo_max_freq")).value_or(0)};
    const std::string cpus = read("related_cpus");
    for (const std::string_view word : Words(cpus)) {
      if (const auto cpu = ParseNumber<uint16_t>(word)) policy.cpus.push_back(*cpu);
    }
    if (policy.limit_khz != 0 && policy.top_khz != 0) policies.push_back(std::move(policy));
  }
  return policies;
}

}  // namespace jankbox::agent
