// Decides whether a replay that has ended was the logged run.
#pragma once

#include <string>

#include "replay/log/log.h"
#include "replay/log/shim_interface.h"
#include "replay/sandbox/sandbox.h"

namespace jankbox::replay {

struct ReplayEnd {
  const Progress& progress;
  SandboxOutcome sandbox;
  SandboxLimits limits;
  bool debugged = false;
  Nanos stalled_for = 0;        // Nonzero if the replay was stopped because it stalled.
  std::string unlogged_output;  // The start of any stdout that bypassed the shim.
  std::string stderr_start;     // The start of what the loader, libc or a tool wrote to stderr.
};

// Returns whether something other than the program ended the logged run. Replay need not wait for such an
// ending.
bool EndsFromOutside(const Log& log);

// Returns how the replay differed from the logged run, or an empty string if it did not.
std::string FindDivergence(const Log& log, const ReplayEnd& end);

}  // namespace jankbox::replay
