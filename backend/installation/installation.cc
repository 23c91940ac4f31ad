#include "backend/installation/installation.h"

#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "backend/installation/backends.h"
#include "backend/installation/backup_folder.h"
#include "base/files.h"
#include "base/text.h"

namespace jankbox::backend {

Status CheckUnused(const DataFolder& folder) {
  if (access(folder.UrlFile().c_str(), F_OK) == 0) {
    return Fail(
        "{} already holds an installation, which its devices trust; serve it, or choose another --data",
        folder.path);
  }
  // SQLite would apply a log that was left behind to a restored catalog.
  std::vector<std::string> paths = {folder.CatalogFile(), folder.CatalogFile() + "-wal", folder.StoreRoot()};
  for (const DataFolder::File& file : DataFolder::kFiles) paths.push_back(folder.path + "/" + file.name);
  // A `backends` file with only an id is left by a failed init, and the next init reuses it.
  if (const Backends known = JB_TRY(ReadBackends(folder)); !known.catalog.empty() || !known.store.empty())
    paths.push_back(folder.BackendsFile());
  for (const std::string& path : paths) {
    if (access(path.c_str(), F_OK) == 0) {
      return Fail("{} exists, and this command overwrites nothing; remove it, or choose another --data",
                  path);
    }
  }
  return {};
}

Result<Fd> LockAsOwner(const DataFolder& folder) {
  Fd lock = JB_TRY(OpenFile(folder.path, O_RDONLY | O_DIRECTORY));
  if (struct stat status{}; geteuid() == 0 && fstat(lock.get(), &status) == 0 && status.st_uid != 0) {
    const passwd* owner = getpwuid(status.st_uid);
    return Fail(
        "{0} belongs to {1}, who could not use files that root writes there; run this with sudo -u {1}",
        folder.path, owner != nullptr ? owner->pw_name : Format("'#{}'", status.st_uid));
  }
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return Fail("another command is at work in {}; wait for it", folder.path);
  }
  return lock;
}

Result<Installation> OpenInstallation(const DataFolder& folder, const Backends& named) {
  // Any write to a backup's catalog, even a migration, would make the backup fail its checksums for good.
  if (IsBackup(folder.path)) {
    return Fail(
        "{0} is a backup, which must stay as it is; use it with: jankbox-server restore {0} --data NEW_DIR",
        folder.path);
  }
  const auto url = ReadFile(folder.UrlFile());
  if (!url && (url.error().system_code == ENOENT || url.error().system_code == ENOTDIR)) {
    return Fail(
        "{0} holds no installation; make one with: jankbox-server init --data {0} --url https://HOST:PORT",
        folder.path);
  }
  if (!url) return url.error();
  const auto address = ParseServerUrl(Trim(*url));
  if (!address) return Fail("{}: {}", folder.UrlFile(), address.error().message);
  Fd in_use = JB_TRY(OpenFile(folder.UrlFile(), O_RDONLY));
  if (flock(in_use.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return Fail("{} is being moved; try again once `jankbox-server migrate` has ended", folder.path);
  const Backends backends = JB_TRY(BackendsToUse(folder, named));
  // A new, empty catalog would hide the loss of every device and bundle.
  if (backends.catalog.empty() && access(folder.CatalogFile().c_str(), R_OK | W_OK) != 0) {
    Error error = FailErrno("cannot use {}", folder.CatalogFile());
    error.message += error.system_code == ENOENT ? "; restore it from a backup" : "; run this as its owner";
    return error;
  }
  Installation installation{.folder = folder, .backends = backends, .address = *address};
  installation.catalog = JB_TRY(OpenCatalog(folder, backends.catalog, {backends.installation}));
  installation.store = JB_TRY(OpenStore(folder, backends.store, {backends.installation}));
  installation.in_use = std::move(in_use);
  return installation;
}

Result<bool> TryLockExclusively(Installation& installation) {
  // NFS gives an exclusive lock only to a writer.
  installation.in_use = JB_TRY(OpenFile(installation.folder.UrlFile(), O_RDWR));
  if (flock(installation.in_use.get(), LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  return FailErrno("cannot lock {}", installation.folder.UrlFile());
}

std::string ListenHint(const Address& address) {
  if (address.host == "localhost" || address.host == "127.0.0.1") return "";
  return " --listen " + (address.IsIp() ? address : Address{"0.0.0.0", address.port}).Text();
}

}  // namespace jankbox::backend
