// One function, and one file, for each subcommand.
#pragma once

#include "config/command_line.h"

namespace jankbox::cli {

config::Command KeygenCommand();

}  // namespace jankbox::cli
