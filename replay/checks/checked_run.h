// Runs a replay in the sandbox under a checker, and turns the checker's reports into findings. A sanitizer is
// built into the executable, so every run is set up as if it had one.
#pragma once

#include <vector>

#include "replay/checks/finding.h"
#include "replay/sandbox/sandbox.h"

namespace jankbox::replay {

// Like RunInSandbox, but `spec.on_output` must be set. Sanitizers report on stderr, so the program's own
// error output must go elsewhere. Stderr is held back, and passed on at the end unless it held a finding.
Result<SandboxOutcome> RunChecked(const SandboxSpec& spec, bool under_memcheck,
                                  std::vector<Finding>& findings, bool stop_at_finding = false);

}  // namespace jankbox::replay
