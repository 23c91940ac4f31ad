// Follows a process and its descendants through /proc. Orphans in a sandbox go to its own init, so none
// can leave the tree.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>

namespace jankbox::replay {

class ProcessTree {
 public:
  struct Usage {
    uint64_t resident_bytes = 0;
    uint64_t threads = 0;
  };

  // `root` is a child of ours that has not been waited for.
  explicit ProcessTree(pid_t root) : root_(root) {}

  Usage Measure();
  void Kill();

 private:
  pid_t root_;
  std::set<pid_t> members_;
  std::set<pid_t> outsiders_;  // Processes outside the tree, remembered so that each is read only once.
};

}  // namespace jankbox::replay
