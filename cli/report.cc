#include "base/json/json.h"
#include "cli/commands.h"
#include "client/connection.h"

namespace jankbox::cli {
namespace {

Status RunReport(const config::Invocation& call) {
  const auto ago = ParseDuration(call.Get("ago").value_or("0"));
  if (!ago) return FailUsage("--ago: {}", ago.error().message);
  const std::string note = call.operands.empty() ? "" : call.operands[0];
  if (note.size() > protocol::kMaxNoteBytes) {
    return FailUsage("the note has {} bytes; shorten it to {}", note.size(), protocol::kMaxNoteBytes);
  }
  client::Connection agent = JB_TRY(client::Connection::Open(call.settings));
  auto progress = JB_TRY(agent.Ask<protocol::ReportProgress>(protocol::Report{note, *ago}));
  if (call.Has("wait")) progress = JB_TRY(agent.Await<protocol::ReportProgress>(kDay));
  if (!call.Has("json")) return config::Print(progress.bundle_id + "\n");
  return config::Print(JsonValue::Object({{"id", progress.bundle_id}, {"staged", progress.staged}}).Line());
}

}  // namespace

config::Command ReportCommand() {
  return {.name = "report",
          .operands = "[NOTE]",
          .summary = "Report a glitch: keep all that the pool holds, and print the bundle's id.",
          .most_operands = 1,
          .options = {{"ago", "TIME", "how long ago it happened, such as 20s"},
                      {"wait", "", "return once the bundle is staged"},
                      config::JsonOption()},
          .run = RunReport};
}

}  // namespace jankbox::cli
