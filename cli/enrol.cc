#include "base/json/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "client/connection.h"
#include "uploader/sync/device_session.h"

namespace jankbox::cli {
namespace {

Status RunEnrol(const config::Invocation& call) {
  config::Settings settings = JB_TRY(client::SettingsInUse(call.settings));
  // Prefer the enrolment token given to this command, because the agent's may be the one that expired.
  if (!call.settings.upload.enrol_token.empty() && call.settings.upload.url == settings.upload.url)
    settings.upload.enrol_token = call.settings.upload.enrol_token;
  if (settings.upload.url.empty()) JB_TRY(config::CheckNoFileSkipped(call.sources));
  const std::string device = JB_TRY(uploader::Reenrol(settings));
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
