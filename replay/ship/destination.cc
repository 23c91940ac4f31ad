#include "replay/ship/destination.h"

#include <sys/stat.h>

#include <csignal>

#include "base/files.h"
#include "base/random.h"
#include "base/text.h"

namespace jankbox::ship {
namespace {

// A patch is private, because its log holds what the command read.
constexpr mode_t kPatchMode = 0600;

bool IsStandardOutput(int fd) {
  struct stat one {};
  struct stat other {};
  return fstat(fd, &one) == 0 && fstat(STDOUT_FILENO, &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

Status SavePatch(const PatchFile& patch, const std::string& path) {
  DraftFile draft = JB_TRY(DraftFile::In(ParentFolder(path), kPatchMode));
  JB_TRY(Pour(SourceOf(patch.file.get(), 0, patch.size),
              [&](std::string_view bytes) { return draft.Append(bytes); }));
  return draft.Commit(path);
}

Status StreamPatch(const PatchFile& patch, int fd) {
  signal(SIGPIPE, SIG_IGN);
  const Status sent = Pour(SourceOf(patch.file.get(), 0, patch.size),
                           [&](std::string_view bytes) { return WriteAll(fd, bytes); });
  return sent ? sent : SystemError(sent.error().system_code, "cannot send the patch");
}

}  // namespace

Result<Destination> Destination::Prepare(const std::string& path) {
  Destination destination;
  destination.path_ = path;
  struct stat status {};
  if (path.empty() || path.ends_with('/')) return FailUsage("-o takes a file, or - for stdout");
  if (path == "-") {
    destination.stream_ = Fd(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!destination.stream_) return FailErrno("cannot write to stdout");
  } else if (lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    destination.stream_ = JB_TRY(OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY, kPatchMode));
  } else {
    JB_TRY(MakeFolders(ParentFolder(path)));
    JB_TRY(DraftFile::In(ParentFolder(path)));
    return destination;
  }
  if (isatty(destination.stream_.get()) != 0)
    return FailUsage("a terminal would damage the patch; pipe it on, over ssh without -t, or give -o a file");
  if (IsStandardOutput(destination.stream_.get())) dup2(STDERR_FILENO, STDOUT_FILENO);
  return destination;
}

Status Destination::Deliver(const PatchFile& patch) const {
  Status delivered = stream_ ? StreamPatch(patch, stream_.get()) : SavePatch(patch, path_);
  if (delivered) return {};
  const std::string spare = Format("{}/jankbox-{}.patch", TemporaryFolder(), RandomHex(8));
  if (!SavePatch(patch, spare)) return delivered;
  return Fail("{}; the command has run, and its patch is kept as {}", delivered.error().message,
              Printable(spare));
}

}  // namespace jankbox::ship
