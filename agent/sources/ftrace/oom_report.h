// Reads who held the memory from the table that the kernel logs just before an OOM kill. No sample could
// replace it: memory can fill within a second, and the table lists only the processes that shared the limit.
// No text of the log is kept.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "events/records.h"

namespace jankbox::agent {

class OomReport {
 public:
  explicit OomReport(uint64_t page_bytes) : page_kib_(page_bytes / 1024) {}

  // `tid` is the thread that logged the line.
  void OnLogLine(uint32_t tid, Nanos time, std::string_view line) {
    constexpr size_t kMaxHolders = 5;
    ReadTotal(line);
    if (line.starts_with("[  pid  ]") || line.starts_with("[ pid ]")) {
      holders_.clear();
      for_cgroup_ = false;
      resident_kib_ = 0;
      author_ = tid;
      logged_at_ = time;
    }
    if (!IsCurrent(tid, time)) return;
    logged_at_ = time;
    for_cgroup_ |= line.starts_with("oom-kill:constraint=CONSTRAINT_MEMCG");
    if (!line.starts_with('[')) return;
    // After the task's id in brackets come its user, its process, and its virtual and resident pages.
    const std::vector<std::string_view> cells = Words(line.substr(line.find(']') + 1));
    const auto pid = cells.size() > 3 ? ParseNumber<uint32_t>(cells[1]) : std::nullopt;
    const auto pages = cells.size() > 3 ? ParseNumber<uint64_t>(cells[3]) : std::nullopt;
    if (!pid || !pages) return;
    const events::MemoryHolder holder{.pid = *pid, .resident_kib = *pages * page_kib_};
    resident_kib_ += holder.resident_kib;
    const auto holds_less = [&](const auto& other) { return other.resident_kib < holder.resident_kib; };
    holders_.insert(std::find_if(holders_.begin(), holders_.end(), holds_less), holder);
    holders_.resize(std::min(holders_.size(), kMaxHolders));
  }

  // Returns the largest holders, or none if `tid`, which ran the OOM killer, logged no table for this kill.
  // It also returns none if the table accounts for little of the memory, as when files on a tmpfs hold it.
  std::vector<events::MemoryHolder> HoldersAtKill(uint32_t tid, Nanos time, uint32_t victim_pid) const {
    if (!IsCurrent(tid, time) || resident_kib_ < total_kib_ / 4) return {};
    std::vector<events::MemoryHolder> holders = holders_;
    for (events::MemoryHolder& holder : holders) {
      holder.for_cgroup = for_cgroup_;
      holder.victim_pid = victim_pid;
    }
    return holders;
  }

 private:
  // One of these lines comes before each table.
  void ReadTotal(std::string_view line) {
    constexpr std::string_view kUsage = "memory: usage ";
    if (line.starts_with(kUsage)) {
      line.remove_prefix(kUsage.size());
      total_kib_ = ParseNumber<uint64_t>(line.substr(0, line.find("kB"))).value_or(0);
    } else if (const size_t end = line.find(" pages RAM"); end != std::string_view::npos) {
      total_kib_ = ParseNumber<uint64_t>(line.substr(0, end)).value_or(0) * page_kib_;
    }
  }

  bool IsCurrent(uint32_t tid, Nanos time) const { return tid == author_ && time - logged_at_ < kSecond; }

  uint64_t page_kib_;
  uint32_t author_ = 0;
  Nanos logged_at_ = -kNever;
  bool for_cgroup_ = false;
  uint64_t total_kib_ = 0;                     // Of the cgroup or the system that ran out.
  uint64_t resident_kib_ = 0;                  // Of all processes in the table.
  std::vector<events::MemoryHolder> holders_;  // The largest first.
};

}  // namespace jankbox::agent
