// Copies the blocks of one open window out of the pool into a memory file, before writers overwrite them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "agent/capture/pool_manager.h"
#include "agent/capture/window_plan.h"
#include "base/fd.h"
#include "buffer/freezer.h"
#include "events/window.h"

namespace jankbox::agent {

class WindowCopier {
 public:
  // `blocks` is an empty memory file. The pool must not be replaced while this object lives.
  WindowCopier(PoolManager& pool, Fd blocks);

  const std::string& id() const { return id_; }
  uint64_t bytes() const { return bytes_; }

  // Copies the blocks that `plan` needs and that are not copied yet. If they take more than `max_bytes`, it
  // copies nothing and returns false.
  bool Copy(const WindowPlan& plan, uint64_t max_bytes);
  // Whether writers are fast enough that waiting for the window's end would lose some of it.
  bool IsAtRisk() const;

  // Fills in the window's times and glitches, up to `end` or as far as was copied. Returns the sealed file.
  Result<Fd> Finish(const WindowPlan& plan, Nanos end, events::Window& window);

 private:
  PoolManager& pool_;
  std::string id_;
  buffer::Freezer freezer_;
  Fd blocks_;
  Status written_;
  uint64_t bytes_ = 0;
  Nanos copied_until_ = 0;
  Nanos complete_since_ = 0;
  std::vector<events::Interval> gaps_;
};

}  // namespace jankbox::agent
