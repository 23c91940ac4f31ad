// The subcommands of jankbox-server.
#pragma once

#include "config/command_line.h"

namespace jankbox::backend {

config::Command InitCommand();
config::Command ServeCommand();
config::Command ExportCommand();

}  // namespace jankbox::backend
