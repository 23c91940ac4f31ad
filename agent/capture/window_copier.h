// Copies the blocks of one open window out of the pool into a memory file, before writers overwrite them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "agent/capture/block_filter.h"
#include "agent/capture/pool_manager.h"
#include "agent/capture/window_plan.h"
#include "base/fd.h"
#include "buffer/freezer.h"
#include "events/window.h"

namespace jankbox::agent {

class WindowCopier {
 public:
  // `blocks` is an empty memory file. The pool must not be replaced while this object lives.
  // `drain` moves the kernel's events into the pool.
  WindowCopier(PoolManager& pool, Fd blocks, std::function<void()> drain);

  const std::string& id() const { return id_; }
  uint64_t bytes() const { return bytes_; }

  // Copies the blocks that `plan` needs and that are not copied yet, so that the window can end at `until`.
  // If they take more than `max_bytes`, it copies nothing and returns false.
  bool Copy(const WindowPlan& plan, Nanos until, uint64_t max_bytes);
  // Frees memory by leaving out what says least about the glitches. Returns false if nothing more can go.
  bool Shrink(const WindowPlan& plan);
  // Whether writers are fast enough that waiting for the window's end would lose some of it.
  bool IsAtRisk() const;

  // Fills in the window's times and glitches, as far as was copied. Returns the sealed file.
  Result<Fd> Finish(const WindowPlan& plan, events::Window& window);

 private:
  PoolManager& pool_;
  std::string id_;
  buffer::Freezer freezer_;
  BlockFilter filter_;
  Fd blocks_;
  std::function<void()> drain_;
  Status written_;
  uint64_t bytes_ = 0;
  Nanos copied_at_ = 0;
  Nanos copied_until_ = 0;
  Nanos complete_since_ = 0;
  std::vector<events::Interval> gaps_;
};

}  // namespace jankbox::agent
