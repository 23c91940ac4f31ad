#pragma once

#include <cstdint>
#include <map>

#include "agent/sources/task_table.h"
#include "base/clock.h"

namespace jankbox::agent {

// Tells the recorder's own requests from the rest, so that staging one bundle cannot trigger the next.
// An fsync is finished by the journal's thread, so a kernel thread's request counts as the recorder's
// when it closely follows one of those on the same device, with no other program's in between.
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

  // The journal waits for the data, and each step of its commit for the one before, however long they take.
  // Its own steps count only a few times, or steady writeback would stay exempt for ever.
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
