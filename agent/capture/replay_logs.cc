#include "agent/capture/replay_logs.h"

#include <algorithm>

#include "base/files.h"
#include "base/memory_file.h"

namespace jankbox::agent {
namespace {

// The log of an app that has gone may hold replay.max_log of memory that no process accounts for.
constexpr size_t kMaxDepartedLogs = 2;
constexpr Nanos kDepartedLogLife = 2 * kMinute;
constexpr size_t kMaxHeldLogs = 64;

}  // namespace

void ReplayLogs::Offer(uint32_t pid, int log_fd, const std::vector<std::string>& allowed_executables) {
  std::erase_if(logs_, [&](const Entry& entry) { return entry.pid == pid; });
  if (allowed_executables.empty() || !IsFixedMemoryFile(log_fd, 1)) return;
  // The kernel answers this from memory, whatever state the disk is in.
  const std::string executable = ReadLink(Format("/proc/{}/exe", pid));
  if (std::count(allowed_executables.begin(), allowed_executables.end(), executable) == 0) return;
  if (Fd log(fcntl(log_fd, F_DUPFD_CLOEXEC, 0)); log) logs_.push_front({pid, std::move(log)});
  if (logs_.size() > kMaxHeldLogs) logs_.pop_back();
}

void ReplayLogs::OnDeparture(uint32_t pid, Nanos now) {
  for (Entry& entry : logs_) {
    if (entry.pid == pid) entry.departed = std::min(entry.departed, now);
  }
}

void ReplayLogs::Expire(Nanos now) {
  size_t departed = 0;
  std::erase_if(logs_, [&](const Entry& entry) {
    return entry.departed != kNever &&
           (++departed > kMaxDepartedLogs || now - entry.departed > kDepartedLogLife);
  });
}

const ReplayLogs::Entry* ReplayLogs::Find(const events::Glitch& glitch, Nanos window_begin) const {
  const auto found = std::find_if(logs_.begin(), logs_.end(), [&](const Entry& entry) {
    return entry.departed >= window_begin && (glitch.client == 0 || entry.pid == glitch.pid);
  });
  return found == logs_.end() ? nullptr : &*found;
}

Fd ReplayLogs::ChooseFor(events::Window& window) const {
  for (const bool of_app : {true, false}) {
    for (const events::Glitch& glitch : window.glitches) {
      const Entry* entry = (glitch.client != 0) == of_app ? Find(glitch, window.begin) : nullptr;
      Fd log(entry == nullptr ? -1 : fcntl(entry->log.get(), F_DUPFD_CLOEXEC, 0));
      if (!log) continue;
      window.replay_log = {.pid = entry->pid, .glitch_start = glitch.start, .glitch_end = glitch.end};
      return log;
    }
  }
  return {};
}

}  // namespace jankbox::agent
