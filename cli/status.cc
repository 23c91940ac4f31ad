#include "cli/commands.h"
#include "client/connection.h"
#include "client/status_view.h"
#include "uploader/spool/spool.h"

namespace jankbox::cli {
namespace {

Status RunStatus(const config::Invocation& call) {
  auto status = JB_TRY(
      JB_TRY(client::Connection::Open(call.settings)).Ask<protocol::AgentStatus>(protocol::AskStatus{}));
  if (!status.ready) return Fail("the agent is still starting; try again in a moment");
  // Prefer the agent's counts, because reading the spool hangs if its disk has stalled.
  if (!status.spool) {
    if (const auto counts = uploader::ReadSpoolCounts(status.state_dir)) status.spool = *counts;
  }
  return config::Print(call.Has("json") ? client::StatusAsJson(status) : client::StatusAsText(status));
}

}  // namespace

config::Command StatusCommand() {
  return {.name = "status",
          .summary = "Show what the agent is recording, and what waits for upload.",
          .options = {config::JsonOption()},
          .run = RunStatus};
}

}  // namespace jankbox::cli
