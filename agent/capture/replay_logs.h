// Holds the live replay logs of the programs in replay.ship_payloads. The agent keeps only their descriptors,
// and never reads a log. Any other program's log is closed at once, so that no helper can obtain it.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "base/fd.h"
#include "events/window.h"

namespace jankbox::agent {

class ReplayLogs {
 public:
  // `pid` must come from the kernel, not from the sender. Its executable is looked up here.
  void Offer(uint32_t pid, int log_fd, const std::vector<std::string>& allowed_executables);
  // The log is kept a while longer, for a window that is open or a report of the crash.
  void OnDeparture(uint32_t pid, Nanos now);
  void Expire(Nanos now);
  void Clear() { logs_.clear(); }

  // Returns the log of the first app that glitched and has one, and records its owner in the window. A glitch
  // of no app, such as slow I/O or a report from the command line, gets the newest log.
  Fd ChooseFor(events::Window& window) const;

 private:
  struct Entry {
    uint32_t pid = 0;
    Fd log;
    Nanos departed = kNever;
  };

  const Entry* Find(const events::Glitch& glitch, Nanos window_begin) const;

  std::deque<Entry> logs_;  // The newest is first.
};

}  // namespace jankbox::agent
