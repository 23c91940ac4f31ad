#include "uploader/sync/push.h"

#include "cli/commands.h"

namespace jankbox::cli {

config::Command PushCommand() {
  return {.name = "push",
          .operands = "BUNDLE...",
          .summary = "Upload bundle files as this device, and wait until they are stored.",
          .least_operands = 1,
          .most_operands = config::Command::kAny,
          .options = {{"raw", "", "also send bundles that are not anonymized"}, config::JsonOption()},
          .run = [](const config::Invocation& call) -> Status {
            if (call.settings.upload.url.empty()) JB_TRY(config::CheckNoFileSkipped(call.sources));
            return uploader::PushBundles(call.settings, call.operands,
                                         {.allow_raw = call.Has("raw"), .json = call.Has("json")});
          }};
}

}  // namespace jankbox::cli
