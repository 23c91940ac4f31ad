// Preloaded into the agent, it makes a plain folder act as tracefs: a new instance comes with its files, and
// goes with them. A ring cannot be read while a file named `offline` is beside it, and each try adds a byte
// to that file.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_instance(const char* path) { return strncmp(path, "instances/", strlen("instances/")) == 0; }

int mkdirat(int folder, const char* path, mode_t mode) {
  if (is_instance(path)) return renameat2(folder, "spare", folder, path, RENAME_NOREPLACE);
  return syscall(SYS_mkdirat, folder, path, mode);
}

int unlinkat(int folder, const char* path, int flags) {
  if (is_instance(path)) return renameat(folder, path, folder, "spare");
  return syscall(SYS_unlinkat, folder, path, flags);
}

ssize_t read(int fd, void* bytes, size_t size) {
  char link[32], path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  char* name = readlink(link, path, sizeof path - 1) > 0 ? strstr(path, "trace_pipe_raw") : NULL;
  if (name != NULL) {
    strcpy(name, "offline");
    const int tries = open(path, O_WRONLY | O_APPEND);
    if (tries >= 0) {
      dprintf(tries, ".");
      close(tries);
      errno = ENODEV;
      return -1;
    }
  }
  return syscall(SYS_read, fd, bytes, size);
}
