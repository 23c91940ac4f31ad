// Runs pack's command under the shim, with the folder's files tracked, and builds the Operation that ships
// the run as a log.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/memory_file.h"
#include "replay/log/log.h"
#include "replay/runner/record.h"
#include "replay/ship/snapshot.h"

namespace jankbox::ship {

class RecordedCommand {
 public:
  // Sets the options' log_path and file_table. Fails only if the command did not run. `tree` and `before`
  // must outlive the object.
  static Result<RecordedCommand> Run(replay::RecordOptions options, const Tree& tree, const Snapshot& before);

  events::ReplayEnding ending() const { return ending_; }
  // An error here says why the run cannot be replayed.
  const Result<replay::Log>& log() const { return log_; }

  // Returns `manifest`, with the replay as the source of every result that the command wrote through tracked
  // calls.
  Result<Manifest> AddOperation(Manifest manifest, const Snapshot& after) const;
  // Replays as apply will, and makes the patch the source of each result that comes out wrong. Returns how
  // many did. The replay stops when `keep_going` returns false.
  Result<size_t> TrialReplay(Manifest& manifest, std::function<bool()> keep_going) const;

 private:
  RecordedCommand(const Tree& tree, const Snapshot& before) : tree_(tree), before_(before) {}

  const replay::FileTable& table() const {
    return *reinterpret_cast<const replay::FileTable*>(table_.data());
  }
  ByteSource SavedContent(size_t index) const;
  Status AddSeeds(Manifest& manifest) const;
  Status AddExecutable(Manifest& manifest) const;

  const Tree& tree_;
  const Snapshot& before_;
  Mapping table_;
  Fd contents_;
  events::ReplayEnding ending_;
  Nanos duration_ = 0;
  Result<replay::Log> log_ = Error();
};

}  // namespace jankbox::ship
