// Lists the regular files under some folders, a batch at a time. It opens no file, follows no link below
// a root, and stays on each root's filesystem. Any call can block, so it belongs on a Worker.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"

namespace jankbox::record {

struct WalkedFile {
  std::string path;
  uint64_t size = 0;
  // On the wall clock; nothing for a time that Nanos cannot hold.
  std::optional<Nanos> changed;
  std::optional<Nanos> modified;
  std::optional<Nanos> accessed;
};

struct WalkBatch {
  std::vector<WalkedFile> files;
  uint64_t unreadable = 0;  // Folders and files.
  bool last = false;
};

// Returns io-tracer's two folders on Android. Elsewhere, or with `disks`, returns the mount points of block
// devices.
std::vector<std::string> DefaultSnapshotRoots(const std::vector<uint32_t>& disks);

class FileWalk {
 public:
  // The folder `skipped` is left out, by whichever path it is reached.
  FileWalk(std::vector<std::string> roots, const std::string& skipped);
  ~FileWalk();

  WalkBatch Next();

 private:
  struct Tree;
  std::unique_ptr<Tree> tree_;
};

}  // namespace jankbox::record
