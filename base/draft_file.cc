#include "base/draft_file.h"

#include <cstdio>

#include "base/files.h"
#include "base/random.h"

namespace jankbox {

Result<DraftFile> DraftFile::In(const std::string& folder, mode_t mode) {
  std::string path = Format("{}/.draft-{}", folder, RandomHex(16));
  auto fd = OpenFile(path, O_WRONLY | O_CREAT | O_EXCL, mode);
  if (!fd) return SystemError(fd.error().system_code, "cannot write in " + folder);
  return DraftFile(std::move(path), std::move(*fd));
}

DraftFile::~DraftFile() {
  if (fd_) unlink(path_.c_str());
}

Status DraftFile::Append(std::string_view bytes) {
  if (const Status written = WriteAll(fd_.get(), bytes); !written)
    return written.error().In(ParentFolder(path_));
  return {};
}

Status DraftFile::Commit(const std::string& path) {
  if (fsync(fd_.get()) != 0 || rename(path_.c_str(), path.c_str()) != 0)
    return FailErrno("cannot write {}", path);
  fd_.Reset();
  return SyncFolder(ParentFolder(path));
}

}  // namespace jankbox
