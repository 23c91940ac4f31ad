// What a run of the agent saves for the case of a reset, and how the next boot makes a window of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agent/reset/save_file.h"
#include "events/window.h"

namespace jankbox::agent {

// The pool's blocks that changed between two saves, as in events/window_blocks.h.
struct SavedBlocks {
  SaveFile::Extent extent;
  Nanos since = 0;  // These and all later blocks hold every record from this time on.
  JB_WIRE_FIELDS(extent, since)
};

// The content of SaveFile::Part::kRun, whose owner is the run's id. No member has text that needs a
// pseudonym. That is in Part::kText, as a window from `jankbox mask`.
struct SavedRun {
  events::Window window;
  std::vector<uint64_t> pstore_checksums;  // The records that were there when the run began.

  // These are only in reset.memory.
  std::vector<SavedBlocks> blocks;  // Oldest first.
  std::string pending_io;           // One more block, with the requests in flight and the dirtied pages.
  std::string text_owner;           // Ids of texts and clients hold only within one pool.

  JB_WIRE_FIELDS(window, pstore_checksums, blocks, pending_io, text_owner)
};

struct RecoveredRun {
  events::Window window;
  std::string blocks;
  std::vector<uint64_t> pstore_checksums;
};

// Returns nothing if `file` has no whole save of that run. Blocks that are damaged shorten the window.
std::optional<RecoveredRun> RecoverRun(const SaveFile& file, const std::string& run_id);

}  // namespace jankbox::agent
