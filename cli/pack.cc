#include "uploader/helpers/pack.h"

#include "cli/commands.h"

namespace jankbox::cli {

config::Command PackCommand() {
  return {.name = "pack",
          .summary = "Turn a frozen window into a staged bundle. The agent starts it.",
          .takes_settings = false,
          .hidden = true,
          .run = [](const config::Invocation&) { return uploader::RunPackHelper(); }};
}

}  // namespace jankbox::cli
