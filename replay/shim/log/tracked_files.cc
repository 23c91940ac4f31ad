#include "replay/shim/log/tracked_files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <span>

#include "replay/log/tracked_files.h"
#include "replay/shim/io/output.h"
#include "replay/shim/kernel.h"
#include "replay/shim/log/writer.h"

namespace jankbox::shim {
namespace {

using replay::FileId;
using replay::FileTable;
using replay::TrackedFile;

constinit FileTable* file_table = nullptr;
constinit Lock file_table_lock;

void MapFileTable(int fd) {
  const long size = Syscall(SYS_lseek, fd, 0, SEEK_END);
  if (size >= long{sizeof(FileTable)})
    file_table = reinterpret_cast<FileTable*>(MapForShim(fd, size, MAP_SHARED));
  process.shipping = file_table != nullptr;
}

uint32_t& NumberOfFile(FileId id) {
  constexpr size_t kPlaces = sizeof FileTable::numbers / sizeof(uint32_t);
  for (uint64_t place = ((id.inode + id.device) * 0x9E3779B97F4A7C15) >> 32;; ++place) {
    uint32_t& number = file_table->numbers[place % kPlaces];
    if (number == 0 || file_table->files[number - 1].id == id) return number;
  }
}

bool IsBaseFile(FileId id) {
  const auto* base = reinterpret_cast<const FileId*>(file_table + 1);
  return std::binary_search(base, base + file_table->base_count, id);
}

// The copy may take at most half of the free space, since the program may need some too.
bool CopyToContents(long from, const TrackedFile& file) {
  const long to = Syscall(SYS_openat, AT_FDCWD, +file_table->contents_path, O_WRONLY | O_CLOEXEC);
  struct statfs disk {};
  bool going = Syscall(SYS_fstatfs, to, &disk) == 0 && file.first_size < disk.f_bavail * disk.f_bsize / 2 &&
               Syscall(SYS_lseek, to, file.start, SEEK_SET) >= 0;
  for (uint64_t done = 0; going && done < file.first_size;) {
    const long sent = Syscall(SYS_sendfile, to, from, &done, file.first_size - done);
    going = sent > 0 || sent == -EINTR;
  }
  Syscall(SYS_close, to);
  return going;
}

bool SaveFirstContent(int fd, const TrackedFile& file) {
  const long flags = Syscall(SYS_fcntl, fd, F_GETFL);
  if ((flags & O_ACCMODE) != O_WRONLY && (flags & O_DIRECT) == 0) return CopyToContents(fd, file);
  char path[32];
  std::snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
  const long readable = Syscall(SYS_openat, AT_FDCWD, +path, O_RDONLY | O_CLOEXEC);
  const bool saved = readable >= 0 && CopyToContents(readable, file);
  // Closing any descriptor of a file would drop the program's record locks on it.
  struct flock held {};
  held.l_type = F_WRLCK;
  if (Syscall(SYS_fcntl, readable, F_OFD_GETLK, &held) != 0 || held.l_type == F_UNLCK)
    Syscall(SYS_close, readable);
  return saved;
}

// Returns the file's number, or 0 after abandoning the log.
uint32_t StartTracking(int fd, FileId id, uint64_t size) {
  if (file_table->count == replay::kMaxTrackedFiles) {
    Abandon("the program used more files than a patch's log can follow");
    return 0;
  }
  TrackedFile& file = file_table->files[file_table->count];
  file.id = id;
  file.start = file_table->contents_size;
  file.size = file.capacity = file.first_size = size;
  file.position = file.was_read = 0;
  if (size > 0 && !SaveFirstContent(fd, file)) {
    Abandon("a file could not be copied before the program used it; is there room in TMPDIR?");
    return 0;
  }
  file_table->contents_size += size;
  return ++file_table->count;
}

bool MoveContent(long system_call, const char* bytes, uint64_t size, uint64_t at) {
  while (size > 0) {
    const long moved = Syscall(system_call, replay::kFileContentsFd, bytes, size, at);
    if (moved == -EINTR) continue;
    if (moved <= 0) return false;
    bytes += moved;
    size -= moved;
    at += moved;
  }
  return true;
}

bool ClearCopy(const TrackedFile& file, uint64_t from) {
  const uint64_t end = std::min<uint64_t>(file.size, file.capacity);
  if (from >= end ||
      Syscall(SYS_fallocate, replay::kFileContentsFd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              file.start + from, end - from) == 0) {
    return true;
  }
  static constinit char blank[4096] = {};
  for (; from < end; from += sizeof blank) {
    if (!MoveContent(SYS_pwrite64, blank, std::min<uint64_t>(sizeof blank, end - from), file.start + from))
      return false;
  }
  return true;
}

bool RepeatOnCopy(const TrackedFile& file, long system_call, std::span<const iovec> parts, uint64_t size,
                  uint64_t offset) {
  // A file that is neither read nor a result is given no room.
  if (size == 0 || (file.capacity == 0 && system_call == SYS_pwrite64)) return true;
  if (offset > file.capacity || size > file.capacity - offset) return false;
  for (const iovec& part : parts) {
    const uint64_t moved = std::min<uint64_t>(size, part.iov_len);
    if (!MoveContent(system_call, static_cast<const char*>(part.iov_base), moved, file.start + offset))
      return false;
    offset += moved;
    size -= moved;
  }
  return size == 0;
}

}  // namespace

void TrackFilesInRecording(const char* table_path) {
  const long fd = Syscall(SYS_openat, AT_FDCWD, table_path, O_RDWR | O_CLOEXEC);
  MapFileTable(static_cast<int>(fd));
  Syscall(SYS_close, fd);
  if (file_table == nullptr) return Abandon("the shim could not open the table of files");
  // After an exec by a launcher, the table still holds the launcher's files.
  if (file_table->count > 0) std::memset(file_table->numbers, 0, sizeof file_table->numbers);
  file_table->count = file_table->contents_size = 0;
}

void TrackFilesInReplay() { MapFileTable(replay::kFileTableFd); }

void FileAccess::Inspect() {
  if (!process.shipping || Replaying() || !IsLogging()) return;
  struct stat status {};
  if (Syscall(SYS_fstat, fd_, &status) != 0 || !S_ISREG(status.st_mode)) return;
  const FileId id{status.st_dev, status.st_ino};
  const bool starts_empty = direction_ == kWrite && status.st_size == 0 && StreamOf(fd_) == kNoStream;
  file_table_lock.Take();
  uint32_t& number = NumberOfFile(id);
  if (number == 0 && (starts_empty || IsBaseFile(id))) number = StartTracking(fd_, id, status.st_size);
  number_ = number;
  file_table_lock.Release();
  if (number_ == 0) return;
  const auto known_size = static_cast<int64_t>(file_table->files[number_ - 1].size.load());
  // Another thread may have added to it since the first look.
  if (status.st_size < known_size && process.threaded) Syscall(SYS_fstat, fd_, &status);
  if (status.st_size < known_size && (truncated_to_ == kNotTruncated || status.st_size < truncated_to_))
    truncated_to_ = status.st_size;
}

bool FileAccess::Transfer(Call& call, const iovec* parts, size_t count, size_t size, int64_t offset) {
  if (!process.shipping) return false;
  call.Value(number_);
  if (number_ == 0) return false;
  call.Require(number_ <= file_table->count);
  TrackedFile& file = file_table->files[number_ - 1];
  call.Value(truncated_to_);
  if (truncated_to_ != kNotTruncated) {
    call.Require(!Replaying() || ClearCopy(file, truncated_to_), replay::Progress::kCannotRepeat);
    file.size = truncated_to_;
  }
  if (size == 0) return true;
  uint64_t start = offset;
  if (offset == kAtPosition) {
    // The offset is logged as a distance from the last use, which is mostly 0 and so compresses to nothing.
    const uint64_t found = Replaying() ? 0 : Syscall(SYS_lseek, fd_, 0, SEEK_CUR) - size;
    start = file.position + call.Transfer(static_cast<int64_t>(found - file.position));
  }
  file.position = start + size;
  file.size = std::max<uint64_t>(file.size, file.position);
  if (Replaying()) {
    const long system_call = direction_ == kRead ? SYS_pread64 : SYS_pwrite64;
    call.Require(RepeatOnCopy(file, system_call, {parts, count}, size, start),
                 replay::Progress::kCannotRepeat);
  } else {
    file.capacity = std::max(file.capacity, file.position);
    if (direction_ == kRead) file.was_read = 1;
  }
  return true;
}

}  // namespace jankbox::shim
