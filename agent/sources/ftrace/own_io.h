// Tells the recorder's own block requests from the rest, so that staging one bundle cannot trigger the next.
#pragma once

#include <cstdint>
#include <map>

#include "agent/sources/task_table.h"
#include "base/clock.h"

namespace jankbox::agent {

// An fsync is finished by the journal's thread, so a kernel thread's request counts as the recorder's when it
// closely follows a recorder's request on the same device, with no other program's in between.
class OwnIo {
 public:
  bool Submitted(uint32_t device, TaskTable::Role role, Nanos time) {
    if (role == TaskTable::Role::kRecorder) {
      last_own_[device] = {time, kJournalSteps};
      return true;
    }
    const auto own = last_own_.find(device);
    if (own == last_own_.end()) return false;
    if (role == TaskTable::Role::kKernel && time - own->second.time <= kJournalDelay) return true;
    last_own_.erase(own);
    return false;
  }

  // Restarts the delay, since the journal waits for the data and then for each step of its commit, however
  // long they take. The journal's steps restart it only a few times, or steady writeback would stay exempt.
  void OwnRequestCompleted(uint32_t device, TaskTable::Role role, Nanos time) {
    const auto own = last_own_.find(device);
    if (own == last_own_.end()) return;
    if (role == TaskTable::Role::kRecorder || own->second.steps_left-- > 0) own->second.time = time;
  }

 private:
  static constexpr Nanos kJournalDelay = 250 * kMillisecond;
  static constexpr int kJournalSteps = 4;  // The log, a flush, the commit record and a flush.

  struct Activity {
    Nanos time;
    int steps_left;
  };
  std::map<uint32_t, Activity> last_own_;
};

}  // namespace jankbox::agent
