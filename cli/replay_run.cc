#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "config/command_line.h"
#include "replay/runner/record.h"
#include "replay/runner/replay.h"

namespace jankbox::cli {
namespace {

using events::ReplayEnding;

Result<replay::ReplayOptions> ReplayOptionsOf(const config::Invocation& call) {
  replay::ReplayOptions options{.executable = call.Get("exe").value_or(""),
                                .trust_log = true,
                                .shim = call.Get("shim").value_or(""),
                                .debug = call.Has("gdb"),
                                .memcheck = call.Has("check")};
  if (const std::string check = call.Get("check").value_or("memcheck"); Lowercase(check) != "memcheck")
    return FailUsage("--check takes memcheck, not {}; give a sanitizer's build with --exe", Quoted(check));
  if (options.debug && options.memcheck) return FailUsage("give --gdb or --check, not both");
  replay::SandboxLimits& limits = options.sandbox.limits;
  limits.time = kHour;
  limits.memory_bytes = 4 * kGiB;
  limits.output_bytes = 64 * kGiB;
  JB_TRY(config::ReadLimitOption(call, "stall-timeout", ParseDuration, options.stall_timeout));
  JB_TRY(config::ReadLimitOption(call, "time-limit", ParseDuration, limits.time));
  JB_TRY(config::ReadLimitOption(call, "memory-limit", ParseSize, limits.memory_bytes));
  for (const std::string& path : call.Has("mount") ? call.options.at("mount") : std::vector<std::string>()) {
    options.sandbox.binds.push_back({AbsolutePath(path), AbsolutePath(path)});
  }
  if (call.Has("json")) return options;
  options.on_output = [](int stream, std::string_view bytes) {
    const Status written = WriteAll(stream, bytes);
    if (written) return;
    Log("cannot pass on the program's output: {}", written.error().message);
    _exit(1);
  };
  return options;
}

Status RunReplay(const config::Invocation& call) {
  const replay::ReplayOptions options = JB_TRY(ReplayOptionsOf(call));
  const replay::Log log = JB_TRY(replay::LoadLog(call.operands.front()));
  const replay::ReplayOutcome outcome = JB_TRY(replay::Replay(log, options));
  if (call.Has("json")) JB_TRY(config::Print(OutcomeJson(log, outcome)));
  const ReplayEnding ending = log.ending();
  if (!call.Has("json")) {
    for (const replay::Finding& finding : outcome.findings)
      JB_TRY(WriteAll(STDERR_FILENO, FindingText(finding)));
  }
  const bool passed = outcome.faithful() && outcome.findings.empty();
  // In every other case, stderr must hold the program's output alone, byte for byte.
  if (!passed || call.Has("verbose") || isatty(STDERR_FILENO) != 0 || ending.kind == ReplayEnding::kGlitch) {
    LogLine(OutcomeText(log, outcome));
  }
  if (passed || options.debug) replay::EndAs(options.debug ? ReplayEnding{} : ending);
  // A failure must never look like the logged ending.
  constexpr uint32_t kOtherFailure = 125;
  replay::EndAs(
      {ReplayEnding::kExit, ending.kind == ReplayEnding::kExit && ending.value == 1 ? kOtherFailure : 1});
}

}  // namespace

config::Command ReplayRunCommand() {
  return {
      .name = "run",
      .operands = "LOG|BUNDLE",
      .summary = "Repeat a logged run in a sandbox, with the same output and exit status.",
      .least_operands = 1,
      .most_operands = 1,
      .options = {{"exe", "PATH", "another build of the same source, such as one with a sanitizer"},
                  {"check", "memcheck", "run it under valgrind; a finding, a sanitizer's too, is a failure"},
                  {"gdb", "", "run it under the debugger"},
                  {"mount", "PATH", "let the program load code from this file or folder; repeatable"},
                  {"stall-timeout", "TIME", "the longest wait for the next event (default 1min)"},
                  {"time-limit", "TIME", "for the whole replay (default 1h)"},
                  {"memory-limit", "SIZE", "of resident memory (default 4GiB)"},
                  {"shim", "FILE", "the shim to load, if not the one installed with jankbox"},
                  {"verbose,v", "", "end with a summary, even if stderr is not a terminal"},
                  {"json", "", "print the result as JSON, and not the program's output"}},
      .run = RunReplay};
}

}  // namespace jankbox::cli
