// Tells which task each thread id stood for at each moment of a window. Ids get reused and threads change
// their names, so the answer comes from the nearest records of that id, before and after. The agent's list of
// live tasks counts as a last record of each.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "events/records.h"
#include "events/window.h"
#include "events/window_blocks.h"

namespace jankbox::bundle {

class TaskHistory {
 public:
  TaskHistory(const events::Window& window, std::span<const events::TimedRecord> records);

  // A task that has exited keeps its id until another takes it. What is not known is zero, but for `tid`.
  events::TaskIdentity At(uint32_t tid, Nanos mono) const;

  // The result is sorted by thread id.
  std::vector<events::TaskIdentity> AliveAtBegin() const;

 private:
  struct Change {
    Nanos mono;
    events::Kind kind;
    events::TaskIdentity after;
    events::TextId name_before;

    events::TaskIdentity Before() const { return {after.tid, after.pid, after.ppid, name_before}; }
  };

  template <events::Kind K, events::TaskEvent kEvent>
  void Add(const events::TaskChange<K, kEvent>& change, Nanos mono);
  void Add(const auto&, Nanos) {}

  Nanos begin_;
  std::vector<Change> changes_;  // By thread id, and then by time.
};

}  // namespace jankbox::bundle
