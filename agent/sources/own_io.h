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
      last_own_[device] = time;
      return true;
    }
    const auto own = last_own_.find(device);
    if (own == last_own_.end()) return false;
    if (role == TaskTable::Role::kKernel && time - own->second <= kJournalDelay) return true;
    last_own_.erase(own);
    return false;
  }

  // The journal waits for the data, however long that takes.
  void OwnRequestCompleted(uint32_t device, Nanos time) {
    if (const auto own = last_own_.find(device); own != last_own_.end()) own->second = time;
  }

 private:
  static constexpr Nanos kJournalDelay = 250 * kMillisecond;

  std::map<uint32_t, Nanos> last_own_;
};

}  // namespace jankbox::agent
