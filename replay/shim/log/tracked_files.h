// Keeps the content of files out of a log that is to be shipped; see replay/log/tracked_files.h.
#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>

#include "replay/shim/call/call.h"

namespace jankbox::shim {

// Each sets process.shipping if there is a table.
void TrackFilesInRecording(const char* table_path);
void TrackFilesInReplay();

// One call's use of a descriptor. Unless the process is shipping, it does nothing and logs nothing.
class FileAccess {
 public:
  enum Direction : uint8_t { kRead, kWrite };
  static constexpr int64_t kAtPosition = -1;

  FileAccess(int fd, Direction direction) : fd_(fd), direction_(direction) {}

  // Starts tracking the file if it qualifies, and detects truncation. Call this before the real call, and
  // also afterwards if the call changes the file's size.
  void Inspect();
  // Starts the payload of a call that moved the first `size` bytes of `parts`. Returns true if the file is
  // tracked, in which case the caller must not log what was read.
  bool Transfer(Call& call, const iovec* parts, size_t count, size_t size, int64_t offset);

 private:
  static constexpr int64_t kNotTruncated = -1;

  int fd_;
  Direction direction_;
  uint32_t number_ = 0;
  int64_t truncated_to_ =
      kNotTruncated;  // The new size, if the file has shrunk since its last use, as by O_TRUNC.
};

}  // namespace jankbox::shim
