// The live replay logs of programs in replay.ship_payloads. The agent only holds their descriptors, and
// never reads one. Any other program's log is let go at once, so no helper can come by it.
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
  // `pid` is the kernel's word for who sent it. Its executable is looked up here.
  void Offer(uint32_t pid, int log_fd, const std::vector<std::string>& allowed_executables);
  // The log is kept a while longer, for a window that is open or a report of the crash.
  void OnDeparture(uint32_t pid, Nanos now);
  void Expire(Nanos now);
  void Clear() { logs_.clear(); }

  // The log of the first app that glitched and has one. For a glitch of no app, such as slow I/O or a report
  // from the command line, the newest. Notes its owner in the window.
  Fd ChooseFor(events::Window& window) const;

 private:
  struct Held {
    uint32_t pid = 0;
    Fd log;
    Nanos departed = kNever;
  };

  const Held* Find(const events::Glitch& glitch, Nanos window_begin) const;

  std::deque<Held> logs_;  // The newest is first.
};

}  // namespace jankbox::agent
