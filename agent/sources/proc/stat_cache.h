// Spares a sweep from reading /proc/PID/stat for processes that have not run, which are most of them.
// Asking for a process's CPU clock costs a twentieth as much.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "agent/sources/proc/proc_stat.h"
#include "base/clock.h"

namespace jankbox::agent {

class StatCache {
 public:
  // A process that does not run can still lose pages or its parent, so no reading is kept longer than this.
  static constexpr Nanos kLongestKept = kMinute;

  // Every process, in the order of /proc. With `fresh`, nothing is taken from the last call.
  std::vector<ProcStat> ReadAll(Nanos now, bool fresh);

 private:
  struct Reading {
    Nanos cpu_time = 0;  // Read before `stat`, so that a run in between shows next time.
    Nanos seen_at = 0;
    ProcStat stat;
  };

  std::unordered_map<uint32_t, Reading> readings_;
  Nanos emptied_at_ = 0;
};

}  // namespace jankbox::agent
