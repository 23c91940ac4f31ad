#include "replay/dual/device/dual.h"

#include "cli/commands.h"
#include "replay/runner/record.h"

namespace jankbox::cli {
namespace {

Status RunOnBothSides(const config::Invocation& call) {
  if (call.settings.upload.url.empty()) JB_TRY(config::CheckNoFileSkipped(call.sources));
  replay::EndAs(JB_TRY(replay::RunDual(
      call.settings, {.command = call.operands,
                      .verify = call.Has("verify"),
                      .serial = call.Has("serial"),
                      .verbose = call.Has("verbose"),
                      .kept_variables = call.Has("env") ? call.options.at("env") : std::vector<std::string>(),
                      .shim = call.Get("shim").value_or("")})));
}

}  // namespace

config::Command DualCommand() {
  return {.name = "dual",
          .operands = "-- COMMAND [ARGUMENT]...",
          .summary = "Run a program here and on the server at once, and show the output that comes first.",
          .least_operands = 1,
          .most_operands = config::Command::kAny,
          .options = {{"verify", "", "hold output until the server has passed it under its check"},
                      {"serial", "", "run one thread at a time, for a program whose threads race"},
                      {"env", "NAME", "send this environment variable too; repeatable"},
                      {"shim", "FILE", "the shim to load, if not the one installed with jankbox"},
                      {"verbose,v", "", "end by saying how much output came first from each side"}},
          .run = RunOnBothSides};
}

}  // namespace jankbox::cli
