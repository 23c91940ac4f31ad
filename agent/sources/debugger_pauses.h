// When a debugger held each process: the times at which any of its threads was in a tracing stop. A stop by a
// signal and a cgroup's freeze are other states. The class reads no clock and does no I/O.
#pragma once

#include <cstdint>
#include <deque>
#include <map>

#include "events/window.h"

namespace jankbox::agent {

class DebuggerPauses {
 public:
  // A thread that is already stopped keeps the earlier of the two times.
  void OnStopped(uint32_t pid, uint32_t tid, Nanos time);
  void OnRunning(uint32_t tid, Nanos time) {
    if (!stopped_.empty()) [[unlikely]]
      Resume(tid, time);
  }
  void OnProcessResumed(uint32_t pid, Nanos time);

  Nanos TimePaused(uint32_t pid, events::Interval within) const;

 private:
  struct Pause {
    uint32_t pid;
    events::Interval time;
  };

  void Resume(uint32_t tid, Nanos time);
  void Remember(Pause pause);

  std::map<uint32_t, Pause> stopped_;  // By thread. Their ends are not known yet.
  std::deque<Pause> ended_;            // Those of one process do not overlap.
};

}  // namespace jankbox::agent
