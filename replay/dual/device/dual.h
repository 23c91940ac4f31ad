// Runs a program here and on the server at once; see docs/guides/dual.md.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "config/settings.h"
#include "events/replay_layout.h"

namespace jankbox::replay {

struct DualOptions {
  std::vector<std::string> command;
  bool verify = false;
  bool serial = false;
  bool verbose = false;
  std::vector<std::string> kept_variables;
  std::string shim;  // Empty for the one beside this executable.
};

// Fails only before the program has run. Returns how this process should end. The caller must end it with
// EndAs, because a thread may still be connecting. Call RunDual with no other thread running.
Result<events::ReplayEnding> RunDual(const config::Settings& settings, const DualOptions& options);

}  // namespace jankbox::replay
