#include "base/log.h"
#include "cli/commands.h"
#include "config/command_line.h"
#include "replay/ship/apply.h"

namespace jankbox::cli {
namespace {

Status ApplyPatch(const config::Invocation& call) {
  ship::ApplyOptions options{.patch_path = call.operands.front(),
                             .replica = *call.Get("dir"),
                             .rerun = {.executable = call.Get("exe").value_or("")}};
  JB_TRY(config::ReadLimitOption(call, "max-size", ParseSize, options.max_size));
  JB_TRY(config::ReadLimitOption(call, "time-limit", ParseDuration, options.rerun.time_limit));
  JB_TRY(config::ReadLimitOption(call, "memory-limit", ParseSize, options.rerun.memory_limit));
  const ship::ApplyResult applied = JB_TRY(ship::Apply(options));
  for (const std::string& line : ship::OmissionLines(applied.left_out)) LogLine(line);
  return config::Print(call.Has("json") ? applied.Json() : applied.Text());
}

}  // namespace

config::Command ShipApplyCommand() {
  return {.name = "apply",
          .operands = "PATCH",
          .summary = "Check a patch (- for stdin) against a replica, and put its results in place.",
          .least_operands = 1,
          .most_operands = 1,
          .options = {{"dir", "REPLICA", "a copy of the folder as it was before the command", true},
                      {"exe", "PATH", "replay with this build of the program; the results are still checked"},
                      {"max-size", "SIZE", "of all that the patch writes (default 4GiB)"},
                      {"time-limit", "TIME", "for the replay (default 1h)"},
                      {"memory-limit", "SIZE", "of the replay's resident memory (default 4GiB)"},
                      config::JsonOption()},
          .run = ApplyPatch};
}

}  // namespace jankbox::cli
