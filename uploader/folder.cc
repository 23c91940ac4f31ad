#include "uploader/folder.h"

#include <poll.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"
#include "config/state_dir.h"

namespace jankbox::uploader {

Result<Account> FindHelperUser(const std::string& name) {
  const std::optional<Account> account = FindAccount(name);
  if (!account) {
    return Fail("agent.helper_user: there is no user {}; add the user or change the setting", Quoted(name));
  }
  return *account;
}

Status MakeUploaderFolder(const config::Settings& settings) {
  const std::string folder = config::UploaderDir(settings.agent.state_dir);
  if (access(folder.c_str(), F_OK) == 0) return {};
  if (settings.agent.helper_user.empty() || geteuid() != 0) return MakeFolders(folder, 0700);
  const Account owner = JB_TRY(FindHelperUser(settings.agent.helper_user));
  JB_TRY(MakeFolders(folder, 0700));
  if (lchown(folder.c_str(), owner.user, owner.group) != 0) {
    return FailErrno("cannot give {} to {}", folder, settings.agent.helper_user);
  }
  return {};
}

ScopedFolderOwner::ScopedFolderOwner(const std::string& folder) {
  struct stat status {};
  if (geteuid() != 0 || stat(folder.c_str(), &status) != 0 || status.st_uid == 0) return;
  setfsgid(status.st_gid);
  // Inside another ScopedFolderOwner, the outer one switches back.
  switched_ = setfsuid(status.st_uid) == 0;
}

ScopedFolderOwner::~ScopedFolderOwner() {
  if (!switched_) return;
  setfsuid(0);
  setfsgid(getegid());
}

Result<Fd> TakeLock(const std::string& folder, const char* name, Nanos timeout) {
  const ScopedFolderOwner owner(folder);
  const std::string path = folder + "/" + name;
  Fd lock = JB_TRY(OpenFile(path, O_RDWR | O_CREAT | O_NOFOLLOW));
  // flock has no timeout of its own.
  for (const Nanos deadline = MonoNow() + timeout; flock(lock.get(), LOCK_EX | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) return FailErrno("cannot lock {}", path);
    if (MonoNow() >= deadline) {
      return Error{Format("another jankbox process has held {} for over {}; try again when it has finished",
                          path, FormatDuration(timeout)),
                   EBUSY};
    }
    poll(nullptr, 0, 2);
  }
  return lock;
}

}  // namespace jankbox::uploader
