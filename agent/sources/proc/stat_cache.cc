#include "agent/sources/proc/stat_cache.h"

#include <ctime>
#include <optional>

#include "base/files.h"
#include "base/text.h"

namespace jankbox::agent {
namespace {

std::optional<Nanos> CpuTimeOf(uint32_t pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(static_cast<pid_t>(pid), &clock) != 0 || clock_gettime(clock, &time) != 0)
    return std::nullopt;
  return time.tv_sec * kSecond + time.tv_nsec;
}

}  // namespace

std::vector<ProcStat> StatCache::ReadAll(Nanos now, bool fresh) {
  if (fresh || now - emptied_at_ >= kLongestKept) {
    readings_.clear();
    emptied_at_ = now;
  }
  std::vector<ProcStat> stats;
  const auto entries = ListFolder("/proc");
  if (!entries) return stats;
  stats.reserve(entries->size());
  for (const std::string& entry : *entries) {
    const auto pid = ParseNumber<uint32_t>(entry);
    if (!pid) continue;
    const std::optional<Nanos> cpu_time = CpuTimeOf(*pid);
    Reading& reading = readings_[*pid];
    // Zero may be a process that has yet to run, and tells nothing about which process has the pid.
    if (cpu_time.value_or(0) == 0 || cpu_time != reading.cpu_time) {
      auto stat = ReadProcStat("/proc/" + entry);
      if (!stat) continue;
      reading = {.cpu_time = cpu_time.value_or(0), .stat = std::move(*stat)};
    }
    reading.seen_at = now;
    stats.push_back(reading.stat);
  }
  std::erase_if(readings_, [&](const auto& entry) { return entry.second.seen_at != now; });
  return stats;
}

}  // namespace jankbox::agent
