// Sweeps /proc. A read there can block on a stuck process, so this never runs on the agent's main thread.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/sources/device/clock_limits.h"
#include "agent/sources/proc/cpu_load.h"
#include "agent/sources/proc/proc_stat.h"
#include "agent/sources/proc/stat_cache.h"
#include "base/clock.h"

namespace jankbox::agent {

struct SampledThread {
  uint32_t tid = 0;
  std::string name;
};

struct SampledProcess {
  ProcStat stat;
  // Outside the scope only numbers are kept, and the names of kernel threads.
  bool in_scope = false;
  std::string executable;
  std::string command_line;
  std::array<std::optional<double>, 3> loads;  // Cores, averaged over 5 s, 2 min and 1 h.
  std::vector<SampledThread> other_threads;    // In a sweep with threads.
};

struct Sweep {
  Nanos began = 0;
  bool with_threads = false;
  std::vector<SampledProcess> processes;
  std::vector<ClockPolicy> clocks;
};

class ProcessSampler {
 public:
  // With a `root`, the scope is that process and its descendants.
  explicit ProcessSampler(uint32_t root) : root_(root) {}

  // `descendants` are those known from fork events, whose parents may have gone since.
  Sweep Take(bool with_threads, const std::set<uint32_t>& descendants);

 private:
  struct History {
    uint64_t start_ticks = 0;
    std::string name;
    std::string executable;
    std::string command_line;
    std::optional<CpuLoad> load;
  };

  void MarkScope(std::vector<SampledProcess>& processes, std::set<uint32_t> known) const;
  static void Update(History& history, const ProcStat& stat, Nanos boot_now, bool reread_text);

  uint32_t root_;
  StatCache stats_;
  std::map<uint32_t, History> histories_;  // Of the processes in scope.
};

Nanos TicksToNanos(uint64_t clock_ticks);

}  // namespace jankbox::agent
