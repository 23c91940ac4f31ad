#include "uploader/sync/enrol.h"
#include "base/json/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "client/connection.h"

namespace jankbox::cli {
namespace {

Status RunEnrol(const config::Invocation& call) {
  config::Settings settings = JB_TRY(client::SettingsInUse(call.settings));
  // The agent's own may be the one that has expired.
  if (!call.settings.upload.enrol_token.empty() && call.settings.upload.url == settings.upload.url)
    settings.upload.enrol_token = call.settings.upload.enrol_token;
  const std::string device = JB_TRY(uploader::EnrolAnew(settings));
  if (call.Has("json"))
    return config::Print(JsonValue::Object({{"device", device}, {"url", settings.upload.url}}).Line());
  return config::Print(Format("enrolled with {} as {}\n", settings.upload.url, Printable(device)));
}

}  // namespace

config::Command EnrolCommand() {
  return {.name = "enrol",
          .summary = "Join the server under a new identity, as a revoked or cloned device must.",
          .options = {config::JsonOption()},
          .run = RunEnrol};
}

}  // namespace jankbox::cli
