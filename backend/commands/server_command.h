// What every subcommand of jankbox-server shares.
#pragma once

#include <functional>

#include "backend/catalog/tables/audit.h"
#include "backend/commands/installation.h"
#include "config/command_line.h"

namespace jankbox::backend {

using InstallationWork = std::function<Status(const config::Invocation&, const Installation&)>;

// Adds the options that say where an installation is, and takes away the device's settings.
config::Command WithLocation(config::Command command);
DataFolder DataFolderOf(const config::Invocation& call);
// WithLocation, for a command that runs `work` on the open installation.
config::Command OnInstallation(config::Command command, InstallationWork work);

// Whoever runs this command, now.
Actor CommandActor();

}  // namespace jankbox::backend
