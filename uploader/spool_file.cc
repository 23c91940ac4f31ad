#include "uploader/spool_file.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cstdio>

#include "base/files.h"
#include "config/state_dir.h"
#include "events/glitch.h"
#include "uploader/folder.h"

namespace jankbox::uploader {
namespace {

constexpr const char* kSpoolLock = "spool.lock";
constexpr Nanos kSpoolPatience = kMinute;

// A bundle exists once it has a row in `bundles`, which is written last and deleted first. Chunks with no
// such row are litter. They have a table of their own because SQLite rewrites a whole row to change it.
constexpr const char* kSpoolSchema[] = {R"(
  CREATE TABLE bundles (
    sequence INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    is_report INTEGER NOT NULL,
    triggers TEXT NOT NULL,
    size INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    staged_wall_ns INTEGER NOT NULL,
    location TEXT NOT NULL DEFAULT '',
    refusal TEXT NOT NULL DEFAULT '');
  CREATE TABLE chunks (
    bundle TEXT NOT NULL,
    start INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    UNIQUE (bundle, start));
  CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID)"};

Status RemoveIfThere(const std::string& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT) return FailErrno("cannot remove {}", path);
  return {};
}

Status RemoveJournals(const std::string& database) {
  for (const char* suffix : {"-wal", "-shm", "-journal"}) JB_TRY(RemoveIfThere(database + suffix));
  return {};
}

}  // namespace

Status AddToCounter(sqlite::Database& database, std::string_view name, uint64_t amount) {
  JB_TRY(
      database.Run("INSERT INTO counters VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = value + ?2",
                   {name, amount}));
  return {};
}

SpoolFile::SpoolFile(const std::string& state_dir)
    : folder_(config::UploaderDir(state_dir)),
      path_(folder_ + "/spool.db"),
      set_aside_path_(path_ + ".corrupt") {}

Status SpoolFile::Use(Access access, const Work& work) const {
  const bool create = access == Access::kCreate;
  if (!create && !JB_TRY(Exists())) return {};
  const ActAsOwner owner(folder_);
  const Fd lock = JB_TRY(TakeLock(folder_, kSpoolLock, kSpoolPatience));
  if (!create && !JB_TRY(Exists())) return {};
  Status done = OpenAndRun(work);
  if (done || done.error().system_code != sqlite::kCorrupt || access == Access::kInspect) return done;
  JB_TRY(Replace());
  return OpenAndRun(work);
}

Status SpoolFile::Remove() const {
  if (access(folder_.c_str(), F_OK) != 0 && errno == ENOENT) return {};
  const ActAsOwner owner(folder_);
  const Fd lock = JB_TRY(TakeLock(folder_, kSpoolLock, kSpoolPatience));
  JB_TRY(RemoveJournals(path_));
  JB_TRY(RemoveIfThere(path_));
  JB_TRY(RemoveSetAside());
  return SyncFolder(folder_);
}

Result<uint64_t> SpoolFile::FreeDiskBytes() const {
  struct statvfs disk {};
  if (statvfs(folder_.c_str(), &disk) != 0) return FailErrno("cannot measure the disk of {}", folder_);
  // A file system that reports no size at all, such as ramfs, has no limit.
  return disk.f_blocks == 0 ? UINT64_MAX : uint64_t{disk.f_bavail} * disk.f_frsize;
}

uint64_t SpoolFile::SetAsideBytes() const {
  struct stat status {};
  return stat(set_aside_path_.c_str(), &status) == 0 ? status.st_size : 0;
}

Status SpoolFile::RemoveSetAside() const { return RemoveIfThere(set_aside_path_); }

Result<bool> SpoolFile::Exists() const {
  if (access(path_.c_str(), F_OK) == 0) return true;
  if (errno == ENOENT) return false;
  Error error = FailErrno("cannot reach {}", path_);
  if (error.system_code == EACCES) error.message += "; run this as root or as the folder's owner";
  return error;
}

Status SpoolFile::OpenAndRun(const Work& work) const {
  sqlite::Database database = JB_TRY(sqlite::Database::Open(path_));
  // An exclusive connection needs no -shm file, so a spool on a full disk can still be read.
  JB_TRY(database.RunScript("PRAGMA locking_mode = EXCLUSIVE"));
  JB_TRY(database.Migrate(kSpoolSchema));
  // A checkpoint after each commit keeps the WAL to one transaction. Overwriting freed pages would double
  // the wear on flash; Spool::Tidy gives them back instead.
  JB_TRY(database.RunScript("PRAGMA wal_autocheckpoint = 1; PRAGMA secure_delete = FAST"));
  return work(database);
}

Status SpoolFile::Replace() const {
  events::Counts counters;
  uint64_t lost = 1;  // When even the number of bundles is unreadable.
  // Whatever this cannot read is lost with the file.
  (void)OpenAndRun([&](sqlite::Database& database) -> Status {
    JB_TRY(database.ForEach("SELECT name, value FROM counters", {},
                            [&](const sqlite::Row& row) { counters[row.Text(0)] = row.Size(1); }));
    lost = JB_TRY(database.Number("SELECT count(*) FROM bundles"));
    return {};
  });
  if (lost > 0) counters["corrupt_spool"] += lost;

  JB_TRY(RemoveJournals(path_));
  if (rename(path_.c_str(), set_aside_path_.c_str()) != 0) return FailErrno("cannot set {} aside", path_);
  return OpenAndRun([&](sqlite::Database& database) {
    return database.Transact([&]() -> Status {
      for (const auto& [name, value] : counters) JB_TRY(AddToCounter(database, name, value));
      return {};
    });
  });
}

}  // namespace jankbox::uploader
