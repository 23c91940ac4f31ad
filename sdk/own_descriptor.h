// A descriptor of the SDK's, in a process whose app may close it and reuse its number. Some apps close every
// descriptor that they did not open.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace jankbox::sdk {

// Returns a copy of `fd` above the numbers that shells, daemons and servers expect to be theirs, if there is
// room.
inline int CopyToHighNumber(int fd) {
  constexpr int kLowest = 256;
  const int copy = fcntl(fd, F_DUPFD_CLOEXEC, kLowest);
  return copy >= 0 ? copy : fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

class OwnDescriptor {
 public:
  void Copy(int fd) {
    Close();
    fd_ = CopyToHighNumber(fd);
    fstat(fd_, &identity_);
  }

  // Returns -1 unless the descriptor is still the file that was copied.
  int get() const {
    struct stat now {};
    const bool same =
        fstat(fd_, &now) == 0 && now.st_dev == identity_.st_dev && now.st_ino == identity_.st_ino;
    return same ? fd_ : -1;
  }

  void Close() {
    if (const int fd = get(); fd >= 0) close(fd);
    fd_ = -1;
  }

 private:
  int fd_ = -1;
  struct stat identity_ {};
};

}  // namespace jankbox::sdk
