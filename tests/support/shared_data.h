#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "tests/support/source_root.h"

namespace jankbox {

inline constexpr const char* kNeedsSharedData = "the reference files are not here; set JANKBOX_SHARED";

// A path among the reference files, which are not part of the project; empty if it is not there.
inline std::string SharedPath(const std::string& name) {
  const char* folder = getenv("JANKBOX_SHARED");
  const std::string path =
      (folder != nullptr ? folder : std::string(SourceRoot()) + "/../shared") + "/" + name;
  return std::filesystem::exists(path) ? path : "";
}

}  // namespace jankbox
