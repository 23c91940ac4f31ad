// One function, and one file, for each subcommand.
#pragma once

#include "config/command_line.h"

namespace jankbox::cli {

config::Command KeygenCommand();
config::Command ShowCommand();
config::Command PackCommand();
config::Command PushCommand();
config::Command SpoolCommand();
config::Command SyncCommand();

}  // namespace jankbox::cli
