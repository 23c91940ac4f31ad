// Runs a command that changes a folder, and writes the smaller of two patches: its log, or the changed files.
// A log is used only once it has been replayed here, and has given the results.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "replay/runner/record.h"
#include "replay/ship/manifest.h"
#include "replay/ship/snapshot.h"

namespace jankbox::ship {

struct PackOptions {
  std::string patch_path;  // "-" for stdout, and then the command's own output goes to stderr.
  std::string folder;
  std::string state_dir;  // Where the base is saved.
  bool afresh = false;    // Ignores an earlier pack that did not finish.
  bool only_files = false;
  bool keep_stdout_clear = false;  // The command's output goes to stderr.
  // Holds the command, and its log_path is unused. With no command, the last pack's base is used.
  replay::RecordOptions record;
};

struct PackResult {
  Summary summary;
  // Unset if no command was given. One that fails may still have changed the folder, so it gets its patch.
  std::optional<events::ReplayEnding> ending;
  std::string why_not_replayed;  // Empty if the log was shipped, or lost only by its size.
  std::vector<Omission> left_out;
  uint64_t bytes_to_write = 0;

  std::vector<std::string> Warnings() const;
  std::string Json() const;
};

// Call it with no other thread running.
Result<PackResult> Pack(const PackOptions& options);

}  // namespace jankbox::ship
