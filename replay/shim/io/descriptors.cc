// Calls on descriptors that no single row can describe.
#include <fcntl.h>
#include <linux/fs.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "replay/shim/call/marshal.h"
#include "replay/shim/call/table.h"
#include "replay/shim/io/output.h"
#include "replay/shim/kernel.h"
#include "replay/shim/log/tracked_files.h"
#include "replay/shim/log/writer.h"

namespace jankbox::shim {
namespace {

using namespace words;

struct KnownIoctl {
  unsigned request;
  uint16_t output_size;
};

constexpr uint16_t kKernelTermios = 36;
constexpr unsigned kZoneSize = _IOR(0x12, 132, uint32_t);
// Their numbers are the same on both architectures.
constexpr KnownIoctl kKnownIoctls[] = {{TCGETS, kKernelTermios},
                                       {TCSETS, 0},
                                       {TCSETSW, 0},
                                       {TCSETSF, 0},
                                       {TCFLSH, 0},
                                       {TIOCGWINSZ, sizeof(winsize)},
                                       {TIOCSWINSZ, 0},
                                       {TIOCGPGRP, sizeof(pid_t)},
                                       {TIOCSPGRP, 0},
                                       {TIOCOUTQ, sizeof(int)},
                                       {FIONREAD, sizeof(int)},
                                       {FIONBIO, 0},
                                       {FIOASYNC, 0},
                                       {FIOCLEX, 0},
                                       {FIONCLEX, 0},
                                       {FICLONE, 0},
                                       {FICLONERANGE, 0},
                                       {FS_IOC_GETFLAGS, sizeof(int)},
                                       {FS_IOC_SETFLAGS, 0},
                                       {FS_IOC_FSGETXATTR, sizeof(fsxattr)},
                                       {FIGETBSZ, sizeof(int)},
                                       {BLKGETSIZE64, sizeof(uint64_t)},
                                       {BLKSSZGET, sizeof(int)},
                                       {kZoneSize, sizeof(uint32_t)},
                                       {SIOCGIFINDEX, sizeof(ifreq)},
                                       {SIOCGIFFLAGS, sizeof(ifreq)},
                                       {SIOCGIFADDR, sizeof(ifreq)},
                                       {SIOCGIFHWADDR, sizeof(ifreq)},
                                       {SIOCGIFMTU, sizeof(ifreq)}};

void ForgetStreams(unsigned first, unsigned last) {
  for (unsigned fd = first; fd <= std::min(last, 1023u); ++fd) SetStream(static_cast<int>(fd), kNoStream);
}

// Returns how much of a mapping lies within the file. The rest is zeros, or faults.
size_t MappedContent(int fd, size_t size, off_t offset) {
  struct stat status {};
  if (Syscall(SYS_fstat, fd, &status) != 0 || !S_ISREG(status.st_mode)) {
    Abandon("the program mapped a device");
    return 0;
  }
  return std::min<size_t>(size, std::max<off_t>(status.st_size - offset, 0));
}

// Data that the kernel copies between descriptors is needed in the log only if it is output. Such a copy is
// made here with read and write instead, and the caller sees a short count.
long CopyToOutput(int from, off_t* offset, int to, size_t size) {
  char buffer[16384];
  size = std::min(size, sizeof buffer);
  const ssize_t filled = offset != nullptr ? pread(from, buffer, size, *offset) : read(from, buffer, size);
  ssize_t done = 0;
  while (done < filled) {
    const ssize_t written = write(to, buffer + done, filled - done);
    if (written < 0) break;
    done += written;
  }
  const int saved_errno = errno;
  if (offset != nullptr) *offset += done;
  if (offset == nullptr && done < filled) lseek(from, done - filled, SEEK_CUR);
  errno = saved_errno;
  return done > 0 || filled == 0 ? done : -1;
}

bool IsOutput(int fd, const void* caller) {
  static constinit Hook question("is_output");
  Call call(question, caller);
  return call && call.Number(fd).Run(StreamOf(fd) != kNoStream) != 0;
}

long CopyBetween(Hook& hook, const Words& words, const void* caller) {
  static constexpr Row kRow{kLong, {Int, Out<off_t>, Int, Out<off_t>, Long, Int}};
  const int to = static_cast<int>(words[2]);
  if (!IsOutput(to, caller)) return Interpose(hook, kRow, words, caller);
  if (words[3] == 0)
    return CopyToOutput(static_cast<int>(words[0]), reinterpret_cast<off_t*>(words[1]), to, words[4]);
  Refuse(hook, caller, "a copy to an offset in its output");
  return CallReal(hook, words);
}

}  // namespace

JB_WRAP(int, fcntl, kPlain, int fd, int command, long argument) {
  Call call(hook_fcntl, JB_CALLER);
  if (!call) return JB_REAL(fcntl)(fd, command, argument);
  call.Number(fd).Number(command);
  if (command == F_SETFL) call.Number(PortableOpenFlags(static_cast<int>(argument)));
  const long result = call.Run([&]() -> long {
    if (command == F_SETLKW || command == F_OFD_SETLKW) Call::Block();
    const int value = JB_REAL(fcntl)(fd, command, argument);
    if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) SetStream(value, StreamOf(fd));
    return command == F_GETFL && value >= 0 ? PortableOpenFlags(value) : value;
  });
  auto* output = reinterpret_cast<void*>(argument);
  if (result == 0 && (command == F_GETLK || command == F_OFD_GETLK)) call.Bytes(output, sizeof(struct flock));
  if (result == 0 && command == F_GETOWN_EX) call.Bytes(output, sizeof(f_owner_ex));
  return command == F_GETFL && result >= 0 ? NativeOpenFlags(result) : static_cast<int>(result);
}
JB_ALIAS(fcntl64, fcntl);

JB_WRAP(int, ioctl, kBlocks, int fd, unsigned long request, void* argument) {
  Call call(hook_ioctl, JB_CALLER);
  if (!call) return JB_REAL(ioctl)(fd, request, argument);
  const auto number = static_cast<unsigned>(request);
  const KnownIoctl* known = std::ranges::find(kKnownIoctls, number, &KnownIoctl::request);
  const long result =
      call.Number(fd).Number(number).Run([&] { return JB_REAL(ioctl)(fd, request, argument); });
  // A failed ioctl has no output to log.
  if (result < 0) return -1;
  if (known == std::end(kKnownIoctls)) {
    char text[16];
    std::snprintf(text, sizeof text, "%#x", number);
    Abandon("the program used an ioctl that the shim does not know, ", text);
  } else if (known->output_size > 0) {
    call.Bytes(argument, known->output_size);
  }
  if (number == FICLONE || number == FICLONERANGE) RefuseOnOutput(fd, "ioctl");
  return static_cast<int>(result);
}

JB_WRAP(int, close_range, kReleases, unsigned first, unsigned last, int flags) {
  static constexpr Row kRow{kInt, {Int, Int, Int}};
  if (flags == 0) ForgetStreams(first, last);
  return static_cast<int>(Interpose(hook_close_range, kRow, {first, last, flags}, JB_CALLER));
}

JB_WRAP(void, closefrom, kReleases, int first) {
  static constexpr Row kRow{kNothing, {Int}};
  ForgetStreams(first, UINT_MAX);
  Interpose(hook_closefrom, kRow, {first}, JB_CALLER);
}

// A file's content is logged when it is mapped, and replay puts it in anonymous memory.
JB_WRAP(void*, mmap, kPlain, void* hint, size_t size, int protection, int flags, int fd, off_t offset) {
  const auto real = [&] { return JB_REAL(mmap)(hint, size, protection, flags, fd, offset); };
  if ((flags & MAP_ANONYMOUS) != 0) return real();
  Call call(hook_mmap, JB_CALLER);
  if (!call) return real();
  void* mapping = nullptr;
  FileAccess access(fd, FileAccess::kRead);
  access.Inspect();
  const long content = call.Number(size).Number(protection).Number(fd).Number(offset).Run([&]() -> long {
    if ((mapping = real()) == MAP_FAILED) return -1;
    if ((flags & MAP_TYPE) != MAP_PRIVATE && (protection & PROT_WRITE) != 0) {
      Abandon(
          "the program made a shared mapping of a file, through which other processes can change its memory");
    }
    if (protection == PROT_NONE) Abandon("the program mapped a file without access to it");
    return IsAbandoned() ? 0 : MappedContent(fd, size, offset);
  });
  if (content < 0) return MAP_FAILED;
  if (Replaying()) {
    const int placement = flags & (MAP_FIXED | MAP_FIXED_NOREPLACE);
    mapping =
        JB_REAL(mmap)(hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | placement, -1, 0);
    call.Require(mapping != MAP_FAILED && static_cast<size_t>(content) <= size,
                 replay::Progress::kCannotRepeat);
  }
  const iovec whole{mapping, size};
  if (!access.Transfer(call, &whole, 1, content, offset)) call.Bytes(mapping, content);
  if (Replaying()) mprotect(mapping, size, protection);
  return mapping;
}
JB_ALIAS(mmap64, mmap);

JB_WRAP(long, sendfile, kBlocks | kReleases, int to, int from, off_t* offset, size_t size) {
  static constexpr Row kRow{kLong, {Int, Int, Out<off_t>, Long}};
  if (IsOutput(to, JB_CALLER)) return CopyToOutput(from, offset, to, size);
  return Interpose(hook_sendfile, kRow, {to, from, reinterpret_cast<long>(offset), static_cast<long>(size)},
                   JB_CALLER);
}
JB_ALIAS(sendfile64, sendfile);

JB_WRAP(long, copy_file_range, kBlocks, JB_WORDS) {
  return CopyBetween(hook_copy_file_range, {a, b, c, d, e, f}, JB_CALLER);
}
JB_WRAP(long, splice, kBlocks | kReleases, JB_WORDS) {
  return CopyBetween(hook_splice, {a, b, c, d, e, f}, JB_CALLER);
}
JB_REFUSE(tee);

}  // namespace jankbox::shim
