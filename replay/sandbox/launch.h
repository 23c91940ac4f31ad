// Starts bubblewrap for a SandboxSpec.
#pragma once

#include <array>

#include "base/fd.h"
#include "replay/sandbox/sandbox.h"

namespace jankbox::replay {

struct LaunchedSandbox {
  pid_t pid = 0;
  Fd status;  // A pipe. Bubblewrap writes "exit-code" to it only if the command itself ran.
};

// `standard` are the sandbox's descriptors 0 to 2, unless the spec replaces them. The sandbox dies with the
// calling thread.
Result<LaunchedSandbox> LaunchSandbox(const SandboxSpec& spec, const std::array<int, 3>& standard,
                                      bool on_terminal);

// Returns the reading end, and then the writing end.
Result<std::array<Fd, 2>> MakePipe();

}  // namespace jankbox::replay
