// libc's DIR makes its system calls directly, so the shim has its own, on top of calls that are events.
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "replay/shim/call/hook.h"

namespace jankbox::shim {
namespace {

struct Folder {
  int fd;
  size_t size;
  size_t next;
  off_t position;
  alignas(dirent) char entries[32768 + sizeof(dirent)];  // Some programs copy a whole dirent.
};

Folder* MakeFolder(int fd) {
  auto* folder = static_cast<Folder*>(std::malloc(sizeof(Folder)));
  if (folder == nullptr) return nullptr;
  folder->fd = fd;
  folder->size = folder->next = folder->position = 0;
  return folder;
}

Folder* OpenFolderAt(int parent, const char* path) {
  const int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NONBLOCK | O_CLOEXEC);
  Folder* folder = fd >= 0 ? MakeFolder(fd) : nullptr;
  if (folder == nullptr && fd >= 0) close(fd);
  return folder;
}

using Filter = int (*)(const dirent*);
using Order = int (*)(const void*, const void*);

bool AppendCopy(const dirent& entry, dirent**& list, size_t& count) {
  if ((count & (count - 1)) == 0) {
    void* grown = reallocarray(list, count == 0 ? 1 : 2 * count, sizeof(void*));
    if (grown == nullptr) return false;
    list = static_cast<dirent**>(grown);
  }
  void* copy = std::malloc(entry.d_reclen);
  if (copy != nullptr) list[count++] = static_cast<dirent*>(std::memcpy(copy, &entry, entry.d_reclen));
  return copy != nullptr;
}

}  // namespace

JB_WRAP(Folder*, opendir, kPlain, const char* path) { return OpenFolderAt(AT_FDCWD, path); }

JB_WRAP(Folder*, fdopendir, kPlain, int fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0) return nullptr;
  if (S_ISDIR(status.st_mode)) return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 ? MakeFolder(fd) : nullptr;
  errno = ENOTDIR;
  return nullptr;
}

JB_WRAP(int, closedir, kPlain, Folder* folder) {
  if (folder == nullptr) {
    errno = EINVAL;
    return -1;
  }
  const int fd = folder->fd;
  std::free(folder);
  return close(fd);
}

JB_WRAP(dirent*, readdir, kPlain, Folder* folder) {
  if (folder->next >= folder->size) {
    const int saved_errno = errno;
    const ssize_t size = getdents64(folder->fd, folder->entries, sizeof folder->entries - sizeof(dirent));
    if (size < 0 && errno == ENOENT) errno = saved_errno;  // A deleted folder is an empty one.
    if (size <= 0) return nullptr;
    folder->size = size;
    folder->next = 0;
  }
  auto* entry = reinterpret_cast<dirent*>(folder->entries + folder->next);
  folder->next += entry->d_reclen;
  folder->position = entry->d_off;
  return entry;
}
JB_ALIAS(readdir64, readdir);

JB_WRAP(int, readdir_r, kPlain, Folder* folder, dirent* buffer, dirent** result) {
  errno = 0;
  const dirent* entry = jb_readdir(folder);
  *result = entry != nullptr ? buffer : nullptr;
  if (entry != nullptr) std::memcpy(buffer, entry, offsetof(dirent, d_name) + std::strlen(entry->d_name) + 1);
  return errno;
}
JB_ALIAS(readdir64_r, readdir_r);

JB_WRAP(int, dirfd, kPlain, Folder* folder) { return folder->fd; }
JB_WRAP(long, telldir, kPlain, Folder* folder) { return folder->position; }

JB_WRAP(void, seekdir, kPlain, Folder* folder, long position) {
  lseek(folder->fd, position, SEEK_SET);
  folder->size = folder->next = 0;
  folder->position = position;
}

JB_WRAP(void, rewinddir, kPlain, Folder* folder) { jb_seekdir(folder, 0); }

JB_WRAP(int, scandirat, kPlain, int parent, const char* path, dirent*** result, Filter keep, Order order) {
  Folder* folder = OpenFolderAt(parent, path);
  if (folder == nullptr) return -1;
  const int saved_errno = errno;
  dirent** list = nullptr;
  size_t count = 0;
  for (;;) {
    errno = 0;
    const dirent* entry = jb_readdir(folder);
    if (entry == nullptr || ((keep == nullptr || keep(entry) != 0) && !AppendCopy(*entry, list, count)))
      break;
  }
  const int error = errno;
  jb_closedir(folder);
  if (error != 0) {
    while (count > 0) std::free(list[--count]);
    std::free(list);
    errno = error;
    return -1;
  }
  if (order != nullptr && count > 0) std::qsort(list, count, sizeof(void*), order);
  *result = list;
  errno = saved_errno;
  return static_cast<int>(count);
}
JB_ALIAS(scandirat64, scandirat);

JB_WRAP(int, scandir, kPlain, const char* path, dirent*** result, Filter keep, Order order) {
  return jb_scandirat(AT_FDCWD, path, result, keep, order);
}
JB_ALIAS(scandir64, scandir);

JB_WRAP(int, glob, kPlain, const char* pattern, int flags, int (*on_error)(const char*, int), glob_t* found) {
  if ((flags & GLOB_ALTDIRFUNC) != 0) return JB_REAL(glob)(pattern, flags, on_error, found);
  found->gl_opendir = [](const char* path) -> void* { return jb_opendir(path); };
  found->gl_readdir = [](void* folder) { return jb_readdir(static_cast<Folder*>(folder)); };
  found->gl_closedir = [](void* folder) { jb_closedir(static_cast<Folder*>(folder)); };
  found->gl_stat = stat;
  found->gl_lstat = lstat;
  const int result = JB_REAL(glob)(pattern, flags | GLOB_ALTDIRFUNC, on_error, found);
  found->gl_flags &= ~GLOB_ALTDIRFUNC;
  return result;
}
JB_ALIAS(glob64, glob);

}  // namespace jankbox::shim
