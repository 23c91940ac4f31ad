// Puts results in place so that a kill or a power cut loses nothing.
//
// Results are staged in kWorkFolder, inside the replica. Until a journal appears there, the replica has its
// old state and the folder can be discarded. From then on the journal's steps are run, by this process or by
// the next. Steps only rename, remove, make folders and set their metadata, and may all be repeated from the
// first.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "replay/ship/tree.h"

namespace jankbox::ship {

struct Step {
  enum Kind : uint8_t {
    kMakeWritable,
    kRemoveFile,
    kRemoveFolder,
    kMakeFolder,
    kMoveIntoPlace,
    kSetFolderMode
  };

  Kind kind = kMoveIntoPlace;
  std::string path;
  uint32_t number = 0;  // The staged result that kMoveIntoPlace moves, or the mode that kSetFolderMode gives.
  std::optional<Metadata> metadata;  // If set, kSetFolderMode gives all of this.
  JB_WIRE_FIELDS(kind, path, number, metadata)
};

// Finishes or discards what an interrupted apply has left, and logs a line if it finished one.
Status Recover(const Tree& tree);

class WorkFolder {
 public:
  static Result<WorkFolder> Make(const Tree& tree);

  WorkFolder(WorkFolder&&) = default;
  ~WorkFolder();  // Removes the folder, unless it has a journal.

  int fd() const { return folder_.get(); }
  static std::string NameOf(uint32_t result) { return std::to_string(result); }

  // The staged results must be on the disk already.
  Status Commit(const std::vector<Step>& steps);

 private:
  WorkFolder(const Tree& tree, Fd folder) : tree_(tree), folder_(std::move(folder)) {}

  const Tree& tree_;
  Fd folder_;
};

// Past this many files, one sync of the file system is quicker than a sync of each.
inline constexpr size_t kMaxSingleSyncs = 64;

}  // namespace jankbox::ship
