#include "uploader/helpers/sync.h"

#include "cli/commands.h"

namespace jankbox::cli {

config::Command SyncCommand() {
  return {.name = "sync",
          .summary = "Upload the staged bundles. The agent starts it.",
          .takes_settings = false,
          .hidden = true,
          .run = [](const config::Invocation&) { return uploader::RunSyncHelper(); }};
}

}  // namespace jankbox::cli
