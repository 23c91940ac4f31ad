// The uploader's folder is shared by the agent's helpers, which own it, and by commands that root runs.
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

// Makes the folder as the agent would, unless it is there.
Status MakeUploaderFolder(const config::Settings& settings);

// While it lives, a thread of root's touches files as the owner of `folder`. So root leaves nothing there
// that the owner cannot open, and follows none of the owner's links with its own rights.
class ActAsOwner {
 public:
  explicit ActAsOwner(const std::string& folder);
  ~ActAsOwner();
  ActAsOwner(const ActAsOwner&) = delete;
  ActAsOwner& operator=(const ActAsOwner&) = delete;

 private:
  bool switched_ = false;
};

// Takes the lock file `name` in `folder`, until the descriptor closes. EBUSY after waiting for `patience`.
Result<Fd> TakeLock(const std::string& folder, const char* name, Nanos patience);

}  // namespace jankbox::uploader
