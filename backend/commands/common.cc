#include "backend/commands/common.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "backend/installation/backends.h"

namespace jankbox::backend {

config::Command WithLocation(config::Command command) {
  command.options.insert(command.options.begin(),
                         {{"data", "DIR", "the server's folder", /*required=*/true},
                          {"catalog", "URL", "postgresql://USER@HOST/DATABASE; the default is what DIR has"},
                          {"store", "URL", "s3://BUCKET/PREFIX?endpoint=URL; the default is what DIR has"}});
  command.takes_settings = false;
  return command;
}

DataFolder DataFolderOf(const config::Invocation& call) { return {call.Get("data").value_or("")}; }

config::Command OnInstallation(config::Command command, InstallationWork work) {
  command.run = [work = std::move(work)](const config::Invocation& call) -> Status {
    return work(call, JB_TRY(OpenInstallation(DataFolderOf(call), JB_TRY(BackendsFromOptions(call)))));
  };
  return WithLocation(std::move(command));
}

Actor CommandActor() {
  const passwd* user = getpwuid(getuid());
  const char* through_sudo = getenv("SUDO_USER");
  return {Format("user {}{}", user != nullptr ? user->pw_name : std::to_string(getuid()),
                 through_sudo != nullptr ? Format(" (sudo by {})", through_sudo) : ""),
          WallNow()};
}

}  // namespace jankbox::backend
