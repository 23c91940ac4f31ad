// Reads what a replica holds at the paths of a patch, checks that the patch can be applied, and plans the
// steps.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "replay/ship/journal.h"

namespace jankbox::ship {

class ReplicaState {
 public:
  // `replica` and `manifest` must outlive the ReplicaState.
  static Result<ReplicaState> Read(const Tree& replica, const Manifest& manifest);

  // Fails unless the replica has the content that the patch starts from. Modes and times are not compared.
  Status CheckBase() const;
  // Returns whether every result is already there, with its mode and modification time.
  bool IsApplied() const;
  // Finds beforehand what would make a step fail.
  Status CheckAccess() const;
  // Fails if another process has changed the base since Read.
  Status CheckAgain() const;

  // Returns the mode, owners and attributes that a resulting file or folder gets. The replica keeps each of
  // its own unless the command changed it, and a new path inherits from the replica's folder. The base must
  // have passed CheckBase.
  Metadata MetadataFor(const std::string& path, std::vector<std::string>& warnings) const;
  // Returns whether the journal gives the entry's folder more than a mode.
  static bool SetsFolderMetadata(const Entry& entry);
  // `staged` has the number of each file and link in the work folder.
  std::vector<Step> Plan(const std::map<std::string, uint32_t>& staged) const;

 private:
  ReplicaState(const Tree& replica, const Manifest& manifest) : replica_(replica), manifest_(manifest) {}

  const Node& At(const std::string& path) const { return found_.at(path); }
  bool KeepsMode(const std::string& path) const;
  const Metadata& FinalMetadataOfFolder(const std::string& path) const;
  Status CheckEntry(const std::string& path, const Entry& entry) const;
  Status CheckEmptied(const std::string& folder) const;
  Status CheckChangeable(const std::string& path, bool holds_changes) const;

  const Tree& replica_;
  const Manifest& manifest_;
  std::map<std::string, Node> found_;                      // The path of each entry, and that path's folder.
  mutable std::map<std::string, Metadata> final_folders_;  // So that a deep tree is not walked for each file.
};

}  // namespace jankbox::ship
