// The syntax of a settings file. Boost's reader is not used, because it silently cuts a value at any
// '#' and gives no line numbers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace jankbox::config {

struct Assignment {
  std::string key;  // "section.key", in lower case.
  std::string value;
  std::string origin;  // "FILE:LINE" or "--flag", for messages.
};

// Converts a text file's content to UTF-8 with no byte order mark. Windows editors and shells save UTF-16,
// which is recognized by its mark.
Result<std::string> AsUtf8(std::string_view content);

// Reads UTF-8 or UTF-16 with any line ends. A comment starts with '#' or ';', at the start of a line
// or after a space. Quotes around a value keep all that is between them.
Result<std::vector<Assignment>> ParseIni(std::string_view content, std::string_view file_name);

}  // namespace jankbox::config
