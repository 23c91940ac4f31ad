#include "uploader/helpers/mask.h"

#include "cli/commands.h"

namespace jankbox::cli {

config::Command MaskCommand() {
  return {.name = "mask",
          .summary = "Pseudonymize the text that goes into reset.memory. The agent starts it.",
          .takes_settings = false,
          .hidden = true,
          .run = [](const config::Invocation&) { return uploader::RunMaskHelper(); }};
}

}  // namespace jankbox::cli
