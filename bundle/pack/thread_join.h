// Gives the threads of apps in PID namespaces the ids that the kernel's events use.
//
// The agent looks in /proc for the threads that are alive as a window closes. A thread that has ended is
// found by what it did: it was on a CPU at each of its records, so it is the one thread of its process of
// which the scheduler's events say so. If several are, threads were made in the order of their ids.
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

  // For an app outside any namespace, `tid` itself. A thread that could not be found gets an id that no
  // other has in the window: its own could be taken for some other process's.
  uint32_t KernelTid(events::ClientId client, uint32_t tid) const;
  uint64_t unjoined() const { return unjoined_; }

 private:
  std::set<events::ClientId> namespaced_;
  std::map<std::pair<events::ClientId, uint32_t>, uint32_t> kernel_tids_;
  uint64_t unjoined_ = 0;
};

}  // namespace jankbox::bundle
