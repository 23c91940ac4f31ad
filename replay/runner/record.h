// Runs a program under the shim, with this process's descriptors and environment, and writes its log.
#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "events/replay_layout.h"

namespace jankbox::replay {

struct RecordOptions {
  std::vector<std::string> command;
  std::string log_path;
  uint64_t max_log_bytes = 0;
  bool serial = false;
  std::vector<std::string> kept_variables;  // Variables to log, in addition to those that every log holds.
  std::string agent_socket;                 // If it exists, the program's calls go to the agent too.
  std::string shim;                         // Empty for the one beside this executable.
  int file_table = -1;                      // For a patch; see replay/log/tracked_files.h.
};

struct Recording {
  events::ReplayEnding ending;  // An exit or a signal.
  std::string why_not_replayable;
};

// Signals sent to this process meanwhile are passed on to the program. Call it with no other thread running.
Result<Recording> RecordProgram(const RecordOptions& options);

// Runs the command as RecordProgram would, but with no shim and no log.
Result<events::ReplayEnding> RunUnrecorded(const std::vector<std::string>& command);

// A run whose log the caller reads as it grows.
struct LiveRun {
  int live_log = -1;                     // A memory file that starts with a LiveReplayLog.
  std::array<int, 3> standard{0, 1, 2};  // The program's descriptors 0 to 2; each is that number, or above 2.
  std::map<std::string, std::string> variables;
  // Called once the program has started. Threads that it creates inherit a mask that blocks the forwarded
  // signals, as they must.
  std::function<void(pid_t)> on_start;
};

// Like RecordProgram, but writes no file, and uses only the command, the variables and the shim of `options`.
Result<events::ReplayEnding> RecordLive(const RecordOptions& options, const LiveRun& run);

// Returns the file that a shell would run for `name`.
Result<std::string> FindCommand(const std::string& name);
// Returns a path by which a child process can open one of our descriptors.
std::string ProcFdPath(int fd);

// Ends this process as the program ended.
[[noreturn]] void EndAs(events::ReplayEnding ending);

}  // namespace jankbox::replay
