// Reads the machine and build id of an ELF file, which may be hostile.
#pragma once

#include <string>

#include "base/result.h"

namespace jankbox::replay {

struct Executable {
  std::string machine;   // As uname gives it; empty for one that the shim cannot serve.
  std::string build_id;  // In hex; empty when it has none.
  bool dynamic = false;
};

Result<Executable> ReadExecutable(const std::string& path);
std::string ThisMachine();

}  // namespace jankbox::replay
