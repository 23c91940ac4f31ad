// Reads the small text files of /proc, /sys and /etc, where a missing file is normal.
#pragma once

#include <unistd.h>

#include <string>

#include "base/files.h"
#include "base/text.h"

namespace jankbox::agent {

// Returns the file's trimmed text, up to any NUL, or an empty string if it cannot be read.
inline std::string ReadAttribute(const std::string& path) {
  const auto content = ReadFile(path);
  return content ? std::string(Trim(content->c_str())) : std::string();
}

// Returns the value on the first line such as `KEY : value` or `KEY="value"`, or an empty string.
inline std::string ValueOf(std::string_view text, std::string_view key, char separator) {
  for (const std::string_view line : Split(text, '\n')) {
    const size_t split = line.find(separator);
    if (split == std::string_view::npos || Trim(line.substr(0, split)) != key) continue;
    const std::string_view value = Trim(line.substr(split + 1));
    return std::string(value.size() >= 2 && value[0] == '"' ? value.substr(1, value.size() - 2) : value);
  }
  return {};
}

inline bool PathExists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace jankbox::agent
