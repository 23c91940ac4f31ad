// Finds the libraries that go into a program, and the emulator for a program of another architecture.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace jankbox::replay {

// Both libraries are in ../lib from this executable, or in ../lib/jankbox. Those for another machine are in a
// subfolder named after it.
Result<std::string> FindShim(const std::string& machine);
Result<std::string> FindSdkLibrary(const std::string& machine);

// Returns the arguments to put before an executable of `machine`, to run it under qemu-user with `preload`
// loaded.
Result<std::vector<std::string>> EmulatorCommand(const std::string& machine, const std::string& preload);

}  // namespace jankbox::replay
