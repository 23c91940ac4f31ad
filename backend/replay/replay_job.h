// Replays a bundle's log under each check that its build is registered with, and stores what came of it.
#pragma once

#include <string>

#include "backend/jobs/worker_pool.h"
#include "backend/objects/store.h"
#include "replay/sandbox/sandbox.h"

namespace jankbox::backend {

struct ReplayJobOptions {
  unsigned workers = 1;
  replay::SandboxLimits limits;
  std::string data_folder;  // The sandbox hides this folder, wherever it is.
};

JobKind ReplayJobKind(Catalog& catalog, Store& store, const ReplayJobOptions& options);

}  // namespace jankbox::backend
