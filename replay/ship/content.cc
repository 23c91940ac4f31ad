#include "replay/ship/content.h"

#include <sys/statvfs.h>

#include <algorithm>

#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/text.h"

namespace jankbox::ship {
namespace {

constexpr uint64_t kPieceBytes = 128 * kKiB;

}  // namespace

ByteSource SourceOf(int fd, uint64_t start, uint64_t size) {
  return [=, piece = std::string()]() mutable -> Result<std::string_view> {
    if (size == 0) return std::string_view();
    piece.resize(static_cast<size_t>(std::min(size, kPieceBytes)));
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(fd, piece.data(), piece.size(), static_cast<off_t>(start)));
    if (count < 0) return FailErrno("cannot read");
    if (count == 0) return Fail("it shrank while it was being read");
    start += count;
    size -= count;
    return std::string_view(piece.data(), count);
  };
}

ByteSink SparseSink(int fd, uint64_t start) {
  return [=](std::string_view bytes) mutable -> Status {
    const uint64_t at = std::exchange(start, start + bytes.size());
    if (bytes.find_first_not_of('\0') == std::string_view::npos) return {};
    if (lseek(fd, static_cast<off_t>(at), SEEK_SET) < 0) return FailErrno("cannot write");
    return WriteAll(fd, bytes);
  };
}

Status CopyBytes(const ByteSource& source, const ByteSink& sink) {
  for (std::string_view piece; !(piece = JB_TRY(source())).empty();) JB_TRY(sink(piece));
  return {};
}

Result<std::string> CopyAndHash(const ByteSource& source, const ByteSink& sink) {
  Sha256 digest;
  JB_TRY(CopyBytes(source, [&](std::string_view piece) {
    digest.Add(piece);
    return sink ? sink(piece) : Status();
  }));
  return digest.Finish();
}

Status SetFileSize(int fd, uint64_t size) {
  if (ftruncate(fd, static_cast<off_t>(size)) != 0)
    return FailErrno("cannot make a file of {}", FormatSize(size));
  return {};
}

Result<uint64_t> FreeBytes(int fd) {
  struct statvfs disk {};
  if (fstatvfs(fd, &disk) != 0) return FailErrno("cannot find the free space");
  // Some file systems, such as ramfs, have no size.
  if (disk.f_blocks == 0) return UINT64_MAX;
  return uint64_t{geteuid() == 0 ? disk.f_bfree : disk.f_bavail} * disk.f_frsize;
}

}  // namespace jankbox::ship
