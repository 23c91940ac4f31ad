#include "replay/shim/call/marshal.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace jankbox::shim {
namespace {

struct FlagPair {
  int native;
  int logged;  // As on x86-64.
};

#if defined(__aarch64__)
constexpr int kKernelLargeFile = 0400000;
#else
constexpr int kKernelLargeFile = 0100000;
#endif
constexpr FlagPair kArchSpecificFlags[] = {
    {O_DIRECT, 040000}, {kKernelLargeFile, 0100000}, {O_DIRECTORY, 0200000}, {O_NOFOLLOW, 0400000}};
constexpr int kArchSpecificBits = 0740000;

}  // namespace

int64_t PortableOpenFlags(int flags) {
  int portable = flags & ~kArchSpecificBits;
  for (const FlagPair& pair : kArchSpecificFlags) portable |= (flags & pair.native) != 0 ? pair.logged : 0;
  return portable;
}

int NativeOpenFlags(int64_t flags) {
  int native = static_cast<int>(flags) & ~kArchSpecificBits;
  for (const FlagPair& pair : kArchSpecificFlags) native |= (flags & pair.logged) != 0 ? pair.native : 0;
  return native;
}

void DescribeAddress(Call& call, const sockaddr* address, socklen_t size) {
  size_t used = address == nullptr ? 0 : sizeof address->sa_family;
  const int family = used == 0 || size < used ? AF_UNSPEC : address->sa_family;
  if (family == AF_INET) used = offsetof(sockaddr_in, sin_zero);
  if (family == AF_INET6) used = offsetof(sockaddr_in6, sin6_scope_id);
  if (family == AF_UNIX)
    used += strnlen(reinterpret_cast<const sockaddr_un*>(address)->sun_path, size - used);
  call.Data(address, std::min<size_t>(used, size));
}

size_t TotalSize(const iovec* parts, size_t count) {
  size_t size = 0;
  for (const iovec& part : std::span(parts, parts != nullptr && count <= UIO_MAXIOV ? count : 0))
    size += part.iov_len;
  return size;
}

void TransferStat(Call& call, struct stat& status) {
  if (Replaying()) std::memset(&status, 0, sizeof status);
  const auto each = [&](auto&... fields) { (call.Value(fields), ...); };
  each(status.st_dev, status.st_ino, status.st_mode, status.st_nlink, status.st_uid, status.st_gid,
       status.st_rdev, status.st_size, status.st_blksize, status.st_blocks);
  for (timespec* time : {&status.st_atim, &status.st_mtim, &status.st_ctim})
    each(time->tv_sec, time->tv_nsec);
}

void TransferVector(Call& call, const iovec* parts, size_t count, size_t size) {
  for (const iovec& part : std::span(parts, count)) {
    const size_t filled = std::min(size, part.iov_len);
    if (filled > 0) call.Bytes(part.iov_base, filled);
    size -= filled;
  }
}

void TransferSized(Call& call, void* bytes, socklen_t& size, socklen_t limit) {
  call.Value(size);
  call.Bytes(bytes, std::min(size, limit));
}

void TransferText(Call& call, char* text, size_t limit) {
  const std::string_view logged =
      call.Blob(text, Replaying() ? 0 : std::min(strnlen(text, limit) + 1, limit));
  call.Require(logged.size() <= limit);
  if (Replaying()) std::memcpy(text, logged.data(), logged.size());
}

}  // namespace jankbox::shim
