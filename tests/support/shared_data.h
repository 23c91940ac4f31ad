#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace jankbox {

inline constexpr const char* kNeedsSharedData = "the reference files are not here; set JANKBOX_SHARED";

// A path among the reference files, which are not part of the project; empty if it is not there.
inline std::string SharedPath(const std::string& name) {
  const char* folder = getenv("JANKBOX_SHARED");
  const std::string path = std::string(folder != nullptr ? folder : JANKBOX_DEFAULT_SHARED) + "/" + name;
  return std::filesystem::exists(path) ? path : "";
}

}  // namespace jankbox
