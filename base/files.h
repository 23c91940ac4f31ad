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

// After a power cut the file has its old content or its new one; after success, the new one.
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

}  // namespace jankbox
