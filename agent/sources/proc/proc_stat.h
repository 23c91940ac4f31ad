#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace jankbox::agent {

// The parts of /proc/PID/stat that are recorded.
struct ProcStat {
  uint32_t pid = 0;
  std::string name;
  char state = 0;
  uint32_t ppid = 0;
  bool kernel_thread = false;
  uint64_t minor_faults = 0;
  uint64_t major_faults = 0;
  uint64_t cpu_ticks = 0;
  uint32_t threads = 0;
  uint64_t start_ticks = 0;
  uint64_t virtual_bytes = 0;
  uint64_t resident_pages = 0;
};

// The name may hold any bytes, brackets and line ends included.
std::optional<ProcStat> ParseProcStat(std::string_view text);

// Reads FOLDER/stat. Nothing, if the task has gone.
std::optional<ProcStat> ReadProcStat(const std::string& folder);

}  // namespace jankbox::agent
