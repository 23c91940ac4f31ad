#include "agent/client/connection.h"
#include "agent/client/status_view.h"
#include "cli/commands.h"
#include "uploader/spool.h"

namespace jankbox::cli {
namespace {

Status RunStatus(const config::Invocation& call) {
  auto status =
      JB_TRY(JB_TRY(agent::Connection::Open(call.settings)).Ask<events::AgentStatus>(events::AskStatus{}));
  if (!status.ready) return Fail("the agent is still starting; try again in a moment");
  // The agent's own counts come first, since reading the spool hangs when its disk does.
  if (!status.spool) {
    if (const auto counts = uploader::ReadSpoolCounts(status.state_dir)) status.spool = *counts;
  }
  return config::Print(call.Has("json") ? agent::StatusAsJson(status) : agent::StatusAsText(status));
}

}  // namespace

config::Command StatusCommand() {
  return {.name = "status",
          .summary = "Show what the agent is recording, and what waits for upload.",
          .options = {config::JsonOption()},
          .run = RunStatus};
}

}  // namespace jankbox::cli
