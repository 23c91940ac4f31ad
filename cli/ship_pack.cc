#include "base/log.h"
#include "cli/commands.h"
#include "replay/ship/pack.h"

namespace jankbox::cli {
namespace {

Status PackPatch(const config::Invocation& call) {
  if (call.operands.empty() && call.Has("afresh")) return FailUsage("--afresh needs a command");
  const ship::PackResult packed = JB_TRY(ship::Pack({
      .patch_path = *call.Get("output"),
      .folder = *call.Get("dir"),
      .state_dir = call.settings.agent.state_dir,
      .afresh = call.Has("afresh"),
      .only_files = call.Has("files"),
      .keep_stdout_clear = call.Has("json"),
      .record = {.command = call.operands,
                 .max_log_bytes = call.settings.replay.max_log,
                 .serial = call.Has("serial"),
                 .kept_variables = call.Has("env") ? call.options.at("env") : std::vector<std::string>()},
  }));
  for (const std::string& warning : packed.Warnings()) LogLine(warning);
  if (call.Has("json")) {
    JB_TRY(config::Print(packed.Json()));
  } else {
    Log("packed: {}", packed.summary.Text());
  }
  if (packed.ending) replay::EndAs(*packed.ending);
  return {};
}

}  // namespace

config::Command ShipPackCommand() {
  return {.name = "pack",
          .operands = "[-- COMMAND [ARGUMENT]...]",
          .summary = "Run a command in a folder and write a patch for its replicas, or pack the last again.",
          .most_operands = config::Command::kAny,
          .options = {{"output,o", "PATCH", "the patch to write, or - for stdout", true},
                      {"dir", "DIR", "the folder whose changes to ship", true},
                      {"files", "", "ship the changed files, for a replica that lacks the executable"},
                      {"afresh", "", "leave out the changes of an earlier pack that did not finish"},
                      {"serial", "", "run one thread at a time, for a program whose threads race"},
                      {"env", "NAME", "log this environment variable too; repeatable"},
                      {"json", "", "print the result as JSON; the command's output then goes to stderr"}},
          .run = PackPatch};
}

}  // namespace jankbox::cli
