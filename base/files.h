// Files, folders and paths. Failures come back as errors that carry their errno.
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "base/units.h"

namespace jankbox {

// open() with O_CLOEXEC. A relative `path` starts at the folder `dir`.
Result<Fd> OpenFile(const std::string& path, int flags, mode_t mode = 0600, int dir = AT_FDCWD);

// Reads from the descriptor's position to its end. More than `limit` bytes is an error.
Result<std::string> ReadAll(int fd, size_t limit);
Result<std::string> ReadFile(const std::string& path, size_t limit = kMiB, int dir = AT_FDCWD);
Status WriteAll(int fd, std::string_view bytes);

// Replaces the file atomically, through a DraftFile. A power cut leaves either the old content or the new,
// and after success it leaves the new.
Status WriteFileDurably(const std::string& path, std::string_view bytes, mode_t mode = 0600);
Status SyncFolder(const std::string& path);

// Makes the folder with `mode`, and any above it as 0755. An existing folder is left as it is.
Status MakeFolders(const std::string& path, mode_t mode = 0755);
Result<std::vector<std::string>> ListFolder(const std::string& path, int dir = AT_FDCWD);
// The target of a symbolic link; empty when it cannot be read.
std::string ReadLink(const std::string& path, int dir = AT_FDCWD);

std::string ParentFolder(std::string_view path);
// `path` if it is absolute, or else `path` under `base`, which defaults to the working folder.
std::string AbsolutePath(std::string_view path, std::string_view base = {});

// A file that is written piece by piece and appears under its final name whole or not at all. The destructor
// removes a draft that was never committed.
class DraftFile {
 public:
  // `folder` must be on the file system of the final name.
  static Result<DraftFile> In(const std::string& folder, mode_t mode = 0644);

  DraftFile(DraftFile&&) = default;
  ~DraftFile();

  Status Append(std::string_view bytes);
  int fd() const { return fd_.get(); }
  // Replaces any file at `path`. After success, the content survives a power cut.
  Status Commit(const std::string& path);

 private:
  DraftFile(std::string path, Fd fd) : path_(std::move(path)), fd_(std::move(fd)) {}

  std::string path_;
  Fd fd_;  // Closed once the draft has its final name.
};

// Returns $TMPDIR, or else the system's temporary folder.
std::string TemporaryFolder();

// Makes a file with no name. It vanishes when its descriptor closes, so a killed process cannot leave it
// behind.
Result<Fd> MakeUnnamedFile(const std::string& folder = TemporaryFolder());

}  // namespace jankbox
