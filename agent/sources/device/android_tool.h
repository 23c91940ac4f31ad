#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace jankbox::agent {

// Runs one of Android's own programs, such as getprop, and gives what it printed, trimmed.
Result<std::string> RunAndroidTool(const std::vector<std::string>& command);

inline Result<std::string> GetAndroidProperty(const std::string& name) {
  return RunAndroidTool({"/system/bin/getprop", name});
}

}  // namespace jankbox::agent
