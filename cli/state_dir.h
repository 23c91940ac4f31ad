#pragma once

#include <string>

#include "config/settings.h"

namespace jankbox::cli {

// The state folder that a command should look at.
std::string StateDir(const config::Settings& settings);

}  // namespace jankbox::cli
