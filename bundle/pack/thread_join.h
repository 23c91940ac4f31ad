// Gives the threads of apps in PID namespaces the ids that the kernel's events use.
//
// The agent looks in /proc for the threads that are alive as a window closes. A thread that has ended is
// found by elimination: it was on a CPU at the time of each of its records, and the scheduler's events show
// which threads of its process were. If several fit, they are paired in the order of their creation.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "bundle/pack/task_history.h"
#include "events/window.h"
#include "events/window_blocks.h"

namespace jankbox::bundle {

class ThreadJoin {
 public:
  ThreadJoin(const events::Window& window, std::span<const events::TimedRecord> records,
             const TaskHistory& tasks);

  // Returns `tid` itself for an app outside any namespace. A thread that could not be found gets an id that
  // is unused in the window, since its own id could be mistaken for another process's.
  uint32_t KernelTid(events::ClientId client, uint32_t tid) const;
  uint64_t unjoined() const { return unjoined_; }

 private:
  std::set<events::ClientId> namespaced_;
  std::map<std::pair<events::ClientId, uint32_t>, uint32_t> kernel_tids_;
  uint64_t unjoined_ = 0;
};

}  // namespace jankbox::bundle
