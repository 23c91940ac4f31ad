#include "replay/ship/saved_base.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace jankbox::ship {
namespace {

constexpr Nanos kFinishedBaseLifetime = 7 * kDay;

// File systems reuse an inode's number at once, so its time of birth is needed too.
std::string IdentityOf(const Tree& tree) {
  struct statx status {};
  statx(tree.fd(), "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status);
  return Format("{} {}.{}", status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

// A reboot empties /tmp, but not /var/tmp.
std::string LastingTemporaryFolder() {
  const std::string usual = TemporaryFolder();
  return usual == "/tmp" && access("/var/tmp", W_OK) == 0 ? "/var/tmp" : usual;
}

// Another user may have made the name in the temporary folder first.
Status MakeOwnFolder(const std::string& path) {
  JB_TRY(MakeFolders(path, S_IRWXU));
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
    return Fail("{} belongs to another user; give another --agent.state_dir", Printable(path));
  if (access(path.c_str(), W_OK) != 0) return FailErrno("cannot write in {}", Printable(path));
  return {};
}

// The last part of the path is a name that snapshots skip, since it may lie within the shipped folder.
Result<std::string> MakeFolderOfBases(const std::string& state_dir) {
  std::string folder = Format("{}/{}", state_dir, kWorkFolder);
  if (MakeOwnFolder(folder)) return folder;
  const std::string own = Format("{}/jankbox-{}", LastingTemporaryFolder(), geteuid());
  JB_TRY(MakeOwnFolder(own));
  folder = Format("{}/{}", own, kWorkFolder);
  JB_TRY(MakeOwnFolder(folder));
  return folder;
}

void RemoveOldFiles(const std::string& folder, std::string_view kept_suffix) {
  const Result<std::vector<std::string>> names = ListFolder(folder);
  for (const std::string& name : names ? *names : std::vector<std::string>()) {
    const std::string path = Format("{}/{}", folder, name);
    struct stat status {};
    if (!name.ends_with(kept_suffix) && lstat(path.c_str(), &status) == 0 &&
        status.st_ctim.tv_sec < (WallNow() - kFinishedBaseLifetime) / kSecond) {
      unlink(path.c_str());
    }
  }
}

}  // namespace

Result<SavedBase> SavedBase::Open(const std::string& state_dir, const Tree& tree) {
  const std::string folder = AbsolutePath(JB_TRY(MakeFolderOfBases(state_dir)));
  RemoveOldFiles(folder, kUnfinished);
  SavedBase base(tree, Format("{}/{}", folder, Hex(Sha256::Of(tree.path()))));
  if (const Result<Fd> other = OpenFile(base.stem_ + kUnfinished, O_RDONLY);
      other && flock(other->get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    Log("waiting for another pack of {} to send its patch", Printable(tree.path()));
    TEMP_FAILURE_RETRY(flock(other->get(), LOCK_EX));
  }
  return base;
}

Result<std::optional<SavedBase::Found>> SavedBase::Read(const char* suffix) const {
  const Result<std::string> bytes = ReadFile(stem_ + suffix, SIZE_MAX);
  if (!bytes && bytes.error().system_code == ENOENT) return std::optional<Found>();
  if (!bytes) return bytes.error();
  wire::Decoder in(*bytes);
  std::string identity;
  Found found;
  if (!in.Get(identity) || !in.Get(found.snapshot) || !in.done()) {
    return Fail("{} is damaged; copy the folder to its replicas afresh, and pack with --afresh",
                Printable(stem_ + suffix));
  }
  found.is_same_folder = identity == IdentityOf(tree_);
  return std::optional<Found>(std::move(found));
}

Status SavedBase::Save(const Snapshot& base) {
  wire::Encoder out;
  out.Put(IdentityOf(tree_));
  out.Put(base);
  JB_TRY(WriteFileDurably(stem_ + kUnfinished, std::move(out).Take()));
  saved_ = JB_TRY(OpenFile(stem_ + kUnfinished, O_RDONLY));
  flock(saved_.get(), LOCK_EX);
  return {};
}

Status SavedBase::Finish() const {
  if (rename((stem_ + kUnfinished).c_str(), (stem_ + kFinished).c_str()) == 0)
    return SyncFolder(ParentFolder(stem_));
  // The command may have removed it.
  return errno == ENOENT ? Status() : FailErrno("cannot rename {}", Printable(stem_ + kUnfinished));
}

void SavedBase::Discard() const { unlink((stem_ + kUnfinished).c_str()); }

}  // namespace jankbox::ship
