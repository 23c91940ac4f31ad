// Repeats a logged run in the sandbox, and judges whether it was the same run.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "replay/checks/finding.h"
#include "replay/log/log.h"
#include "replay/sandbox/sandbox.h"

namespace jankbox::replay {

// Where the loader looks for libraries, inside the sandbox.
inline constexpr const char* kLibrariesInside = "/jankbox/lib";

using OutputSink = std::function<void(int stream, std::string_view bytes)>;

struct ReplayOptions {
  // Another build of the same source. If empty, the file that the log names, which must be the recorded
  // build.
  std::string executable;
  // Whether the log is the caller's own. Then the executable and the libraries that the log names are mounted
  // where they were. If not, `executable` is required and is copied in, and no path of the log's is used.
  bool trust_log = false;
  std::string shim;  // Empty for the one beside this executable.
  bool debug = false;
  bool memcheck = false;          // Sanitizers need no option, since they are built into the executable.
  bool stop_at_finding = false;   // Every checker ends the program at its first finding, as ASan does.
  Nanos stall_timeout = kMinute;  // The longest wait for the next event.

  // The base spec: its limits, user, binds, files, hidden folders and keep_going are used.
  SandboxSpec sandbox;
  OutputSink on_output;  // Takes the program's output. Without one it is only hashed.

  // Set for a log that is still arriving (replay/log/dual_interface.h), of which Replay is given only the
  // start. It is called when the program has ended, and returns the log to compare the replay with.
  // `ended_cleanly` says that the program exited by itself, with no finding or divergence so far. When this
  // is set, only output that the shim has seen reaches `on_output`.
  std::function<Result<Log>(bool ended_cleanly)> final_log;
};

struct ReplayOutcome {
  // How the replay differed from the logged run, in one line that names the event. Empty if every event and
  // the ending were the same.
  std::string divergence;
  uint64_t events_repeated = 0;
  uint64_t output_bytes = 0;
  std::string output_sha256;
  SandboxOutcome sandbox;
  std::vector<Finding> findings;  // ASan ends the program at its first finding, which is also a divergence.

  bool faithful() const { return divergence.empty(); }
};

// Fails when the replay cannot be tried: the log is not replayable, or the executable is missing or wrong.
Result<ReplayOutcome> Replay(const Log& log, const ReplayOptions& options);

// Reads a log file, or the log inside a bundle.
Result<Log> LoadLog(const std::string& path);

std::string OutcomeText(const Log& log, const ReplayOutcome& outcome);  // One line, with no newline.
std::string OutcomeJson(const Log& log, const ReplayOutcome& outcome);

}  // namespace jankbox::replay
