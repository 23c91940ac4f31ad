// A folder that is shipped from or applied to. Paths are relative to it and have passed CheckPath. No link
// inside it is ever followed, so nothing here can reach outside.
#pragma once

#include <sys/stat.h>

#include <string>

#include "replay/log/tracked_files.h"
#include "replay/ship/content.h"
#include "replay/ship/manifest.h"
#include "replay/ship/metadata.h"

namespace jankbox::ship {

// What was found at a path.
struct Node {
  Item item;
  struct stat status {};
  Attributes attributes;          // Of a file or a folder.
  std::string why_not_shippable;  // Set for a special file, and for one that cannot be read.

  replay::FileId id() const { return {status.st_dev, status.st_ino}; }
  Metadata metadata() const { return {status.st_uid, status.st_gid, item.mode, attributes}; }
  // Returns whether `now` is the same file as `status`, and unchanged.
  bool IsUnchanged(const struct stat& now) const;
  JB_WIRE_FIELDS(item, attributes, why_not_shippable, status.st_dev, status.st_ino, status.st_mode,
                 status.st_uid, status.st_gid, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                 status.st_ctim.tv_sec, status.st_ctim.tv_nsec)
};

// Reads `name` in the folder `parent`. A file is hashed, unless it is unchanged since `known`.
Result<Node> ReadNodeAt(int parent, const std::string& name, const Node* known = nullptr);

struct Location {
  Fd parent;  // Not open if a folder on the way is missing, or is no folder.
  std::string name;
};

class Tree {
 public:
  // Waits until no other pack or apply has the folder, and keeps them out while the object lives.
  static Result<Tree> Lock(const std::string& path);

  // Opens and locks the path again, if another folder has taken this one's place.
  Status Reopen();
  void Unlock() const;

  int fd() const { return root_.get(); }
  const std::string& path() const { return path_; }  // Absolute, and without links.

  // The empty path is the folder itself.
  Result<Location> Locate(const std::string& path) const;
  Result<Node> ReadNode(const std::string& path, const Node* known = nullptr) const;
  // Copies the file at `path` to `sink`, and fails if its content was not `expected`.
  Status Read(const std::string& path, const Item& expected, const ByteSink& sink) const;

 private:
  Fd root_;
  std::string path_;
};

}  // namespace jankbox::ship
