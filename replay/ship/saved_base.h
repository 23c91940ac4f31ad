// Keeps a folder's snapshot from before pack's command, since the command cannot be run again. With it, a
// later pack can make the patch that an earlier one never wrote, or that no replica took.
//
// It is kept in the state folder, since the command may remove or copy all that is in the shipped one. It
// holds names and attributes, but no file's content.
#pragma once

#include <optional>
#include <string>

#include "replay/ship/snapshot.h"

namespace jankbox::ship {

class SavedBase {
 public:
  struct Found {
    Snapshot snapshot;
    bool is_same_folder = false;  // False if another folder has since been put at the path.
  };

  // Uses TMPDIR or /var/tmp if `state_dir` cannot be written. `tree` must be locked, and outlive the object.
  // Waits for a pack of the same folder that is still sending its patch.
  static Result<SavedBase> Open(const std::string& state_dir, const Tree& tree);

  // Returns the base of a pack that did not finish.
  Result<std::optional<Found>> ReadUnfinished() const { return Read(kUnfinished); }
  // Returns the base of the last pack that did.
  Result<std::optional<Found>> ReadFinished() const { return Read(kFinished); }

  // After success the base survives a power cut, as an unfinished pack's.
  Status Save(const Snapshot& base);
  Status Finish() const;
  void Discard() const;

 private:
  static constexpr char kUnfinished[] = ".unfinished";
  static constexpr char kFinished[] = ".finished";

  SavedBase(const Tree& tree, std::string stem) : tree_(tree), stem_(std::move(stem)) {}

  Result<std::optional<Found>> Read(const char* suffix) const;

  const Tree& tree_;
  std::string stem_;
  Fd saved_;  // Locked until this pack ends.
};

}  // namespace jankbox::ship
