#include "backend/commands/replay_options.h"

#include "base/text.h"
#include "config/command_line.h"

namespace jankbox::backend {
namespace {

// Leaves `count` as it is when the option is absent. Unlike a limit, it may be 0.
Status ReadRunCount(const config::Invocation& call, const std::string& name, unsigned& count) {
  const auto text = call.Get(name);
  if (!text) return {};
  const auto parsed = ParseNumber<uint8_t>(*text);
  if (!parsed) return FailUsage("--{}: cannot use {}; give 0 to 255", name, Quoted(*text));
  count = *parsed;
  return {};
}

}  // namespace

std::vector<config::Option> WithReplayOptions(std::vector<config::Option> others) {
  others.insert(others.end(),
                {{"replay-workers", "N", "how many replays run at once; the default is 1"},
                 {"replay-time", "TIME", "for each replay; the default is 5min"},
                 {"replay-memory", "SIZE", "resident, for each replay or dual run; the default is 2GiB"},
                 {"dual-runs", "N", "how many dual runs are served at once; the default is 4"},
                 {"dual-runs-per-device", "N", "how many of those one device may have; the default is 2"},
                 {"dual-time", "TIME", "for each dual run; the default is 10min"}});
  return others;
}

Result<ReplayRules> ReplayRulesOf(const config::Invocation& call, const DataFolder& folder) {
  ReplayRules rules{.data_folder = folder.path};
  JB_TRY(ReadRunCount(call, "replay-workers", rules.workers));
  JB_TRY(config::ReadLimitOption(call, "replay-time", ParseDuration, rules.limits.time));
  JB_TRY(config::ReadLimitOption(call, "replay-memory", ParseSize, rules.limits.memory_bytes));
  return rules;
}

Result<DualRules> DualRulesOf(const config::Invocation& call, const DataFolder& folder) {
  DualRules rules;
  rules.replay.data_folder = folder.path;
  rules.replay.limits.memory_bytes = JB_TRY(ReplayRulesOf(call, folder)).limits.memory_bytes;
  JB_TRY(ReadRunCount(call, "dual-runs", rules.runs));
  JB_TRY(ReadRunCount(call, "dual-runs-per-device", rules.runs_per_device));
  JB_TRY(config::ReadLimitOption(call, "dual-time", ParseDuration, rules.replay.limits.time));
  return rules;
}

}  // namespace jankbox::backend
