// Writes a command's result to the path that the user gave.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace jankbox::report {

// Returns whether both paths name one file, so that a command can refuse to overwrite its own input.
bool AreOneFile(const std::string& first_path, const std::string& second_path);

enum class Readers { kAnyone, kOwner };

// Writes a result where a user asked for it, making the folder. A plain file is replaced whole or not at all.
// A link, pipe or device, such as /dev/stdout, is written through. "-" is standard output.
Status WriteOutputFile(const std::string& path, std::string_view bytes, Readers readers);

}  // namespace jankbox::report
