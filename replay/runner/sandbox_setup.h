// Puts a logged program, its libraries and the shim into a sandbox's spec.
#pragma once

#include <vector>

#include "base/fd.h"
#include "replay/runner/replay.h"

namespace jankbox::replay {

struct PreparedSandbox {
  SandboxSpec spec;
  std::vector<Fd> files;  // The spec borrows these descriptors.
};

Result<PreparedSandbox> PrepareSandbox(const Log& log, const ReplayOptions& options);

}  // namespace jankbox::replay
