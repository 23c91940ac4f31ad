#include "base/files.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/random.h"
#include "base/text.h"

namespace jankbox {

Result<Fd> OpenFile(const std::string& path, int flags, mode_t mode, int dir) {
  Fd fd(openat(dir, path.c_str(), flags | O_CLOEXEC, mode));
  if (!fd) return FailErrno("cannot open {}", path);
  return fd;
}

Result<std::string> ReadAll(int fd, size_t limit) {
  std::string content;
  char chunk[8192];
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
    if (count < 0) return FailErrno("cannot read");
    if (count == 0) return content;
    content.append(chunk, count);
    if (content.size() > limit) return Error{"larger than " + FormatSize(limit), EFBIG};
  }
}

Result<std::string> ReadFile(const std::string& path, size_t limit, int dir) {
  const Fd fd = JB_TRY(OpenFile(path, O_RDONLY, 0, dir));
  auto content = ReadAll(fd.get(), limit);
  if (!content) return content.error().In(path);
  return content;
}

Status WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (count < 0) return FailErrno("cannot write");
    bytes.remove_prefix(count);
  }
  return {};
}

Status WriteFileDurably(const std::string& path, std::string_view bytes, mode_t mode) {
  auto draft = DraftFile::In(ParentFolder(path), mode);
  const Status written = draft ? draft->Append(bytes) : draft.error();
  if (!written) return SystemError(written.error().system_code, "cannot write " + path);
  return draft->Commit(path);
}

Status SyncFolder(const std::string& path) {
  const Fd folder = JB_TRY(OpenFile(path, O_RDONLY | O_DIRECTORY));
  if (fsync(folder.get()) != 0) return FailErrno("cannot sync {}", path);
  return {};
}

Status MakeFolders(const std::string& path, mode_t mode) {
  int made = mkdir(path.c_str(), mode);
  if (made != 0 && errno == ENOENT && !path.empty() && ParentFolder(path) != path) {
    JB_TRY(MakeFolders(ParentFolder(path)));
    made = mkdir(path.c_str(), mode);
  }
  if (made == 0) return {};
  const int code = errno;
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) return {};
  return SystemError(code == EEXIST ? ENOTDIR : code, "cannot make the folder " + path);
}

Result<std::vector<std::string>> ListFolder(const std::string& path, int dir) {
  Fd fd = JB_TRY(OpenFile(path, O_RDONLY | O_DIRECTORY, 0, dir));
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(fdopendir(fd.get()), closedir);
  if (!folder) return FailErrno("cannot list {}", path);
  fd.Release();
  std::vector<std::string> names;
  while (const dirent* entry = readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

std::string ReadLink(const std::string& path, int dir) {
  char target[PATH_MAX];
  const ssize_t length = readlinkat(dir, path.c_str(), target, sizeof target);
  return length < 0 ? std::string() : std::string(target, length);
}

std::string ParentFolder(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

std::string AbsolutePath(std::string_view path, std::string_view base) {
  if (path.starts_with('/')) return std::string(path);
  if (!base.empty()) return Format("{}/{}", AbsolutePath(base), path);
  char working[PATH_MAX];
  if (getcwd(working, sizeof working) == nullptr) return std::string(path);
  return path == "." ? std::string(working) : Format("{}/{}", static_cast<const char*>(working), path);
}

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

std::string TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  // Android has no /tmp.
  return access("/tmp", W_OK) != 0 && access("/data/local/tmp", W_OK) == 0 ? "/data/local/tmp" : "/tmp";
}

Result<Fd> MakeUnnamedFile(const std::string& folder) {
  if (Result<Fd> file = OpenFile(folder, O_RDWR | O_TMPFILE)) return file;
  const std::string path = Format("{}/.jankbox-{}", folder, RandomHex(16));
  Result<Fd> file = OpenFile(path, O_RDWR | O_CREAT | O_EXCL);
  if (!file)
    return SystemError(file.error().system_code, "cannot make a temporary file in " + Printable(folder));
  unlink(path.c_str());
  return file;
}

}  // namespace jankbox
