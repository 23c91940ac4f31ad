// The route on which a device asks for a dual run, and the limits on dual runs.
#pragma once

#include "backend/api/router.h"
#include "backend/replay/replay_job.h"

namespace jankbox::backend {

// The limits apply to each server process separately.
struct DualRunOptions {
  unsigned runs = 4;
  unsigned runs_per_device = 2;
  ReplayJobOptions replay{.limits = {.time = 10 * kMinute}};
};

Routes DualRoutes(const DualRunOptions& options);

}  // namespace jankbox::backend
