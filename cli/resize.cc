#include "base/json/json.h"
#include "cli/commands.h"
#include "client/connection.h"

namespace jankbox::cli {
namespace {

Status RunResize(const config::Invocation& call) {
  const auto bytes = ParseSize(call.operands[0]);
  if (!bytes) return FailUsage("{}", bytes.error().message);
  client::Connection agent = JB_TRY(client::Connection::Open(call.settings));
  const uint64_t size =
      JB_TRY(agent.Ask<protocol::AgentStatus>(protocol::ResizePool{*bytes}, kMinute)).pool_bytes;
  if (call.Has("json"))
    return config::Print(JsonValue::Object({{"size_bytes", size}, {"requested_bytes", *bytes}}).Line());
  return config::Print(
      Format("the pool is {}{}\n", FormatSize(size),
             size > *bytes ? Format(" while an app holds it there, and then {}", FormatSize(*bytes)) : ""));
}

}  // namespace

config::Command ResizeCommand() {
  return {.name = "resize",
          .operands = "SIZE",
          .summary = "Resize the running agent's pool, keeping its newest events.",
          .least_operands = 1,
          .most_operands = 1,
          .options = {config::JsonOption()},
          .run = RunResize};
}

}  // namespace jankbox::cli
