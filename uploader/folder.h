// Ownership and locks of the uploader's folder. The agent's helpers own the folder, and share it with
// commands that root runs.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/clock.h"
#include "base/fd.h"
#include "base/result.h"
#include "base/system.h"
#include "config/settings.h"

namespace jankbox::uploader {

Result<Account> FindHelperUser(const std::string& name);

// Creates the folder with the owner and mode that the agent would give it, unless it exists.
Status MakeUploaderFolder(const config::Settings& settings);

// Within its scope, a thread that runs as root accesses files as the owner of `folder`. Root thus leaves
// nothing there that the owner cannot open, and never follows the owner's links with root's rights.
class ScopedFolderOwner {
 public:
  explicit ScopedFolderOwner(const std::string& folder);
  ~ScopedFolderOwner();
  ScopedFolderOwner(const ScopedFolderOwner&) = delete;
  ScopedFolderOwner& operator=(const ScopedFolderOwner&) = delete;

 private:
  bool switched_ = false;
};

// Locks the file `name` in `folder` until the descriptor closes. Fails with EBUSY after `timeout`.
Result<Fd> TakeLock(const std::string& folder, const char* name, Nanos timeout);

}  // namespace jankbox::uploader
