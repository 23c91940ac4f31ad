// One window while it is open: its plan, and the blocks that have been copied out of the pool so far.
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

class Capture {
 public:
  // `blocks` is an empty memory file. The keeper's pool must stay the same for as long as this lives.
  Capture(PoolManager& pool, const config::Settings::Capture& limits, Fd blocks);

  const std::string& id() const { return id_; }
  const WindowPlan& plan() const { return plan_; }
  uint64_t bytes() const { return bytes_; }

  // Copies all that `plan` needs and the pool has gained, and adopts the plan. If that takes more than
  // `room_bytes`, it does neither.
  bool Secure(const WindowPlan& plan, uint64_t room_bytes);
  void Revise(const events::Glitch& glitch) { plan_.Revise(glitch); }
  // Whether writers are fast enough that waiting for the window's end would lose some of it.
  bool IsAtRisk() const;

  // Fills in the window's times and glitches, up to `end` or as far as was secured, and gives up the
  // sealed blocks.
  Result<Fd> Finish(Nanos end, events::Window& window);

 private:
  PoolManager& pool_;
  std::string id_;
  WindowPlan plan_;
  buffer::Freezer freezer_;
  Fd blocks_;
  Status written_;
  uint64_t bytes_ = 0;
  Nanos secured_until_ = 0;
  Nanos complete_since_ = 0;
  std::vector<events::Interval> gaps_;
};

}  // namespace jankbox::agent
