// For operation shipping: the files whose content a log leaves out. The shim includes this, so it needs no
// library.
//
// Recording tracks the regular files that were in the shipped folder, and any file that the program fills
// from empty. It saves each as it was at its first use, and logs only the offsets and sizes of reads and
// writes. Replay repeats those reads and writes on working copies. Files are identified by number, so neither
// side resolves a path.
#pragma once

#include <atomic>
#include <cstdint>

namespace jankbox::replay {

// The table is a memory file. Contents lie side by side in a second file.
inline constexpr char kFileTableVariable[] = "JANKBOX_RECORD_FILES";  // A path that opens the table.
inline constexpr int kFileTableFd = 230;
inline constexpr int kFileContentsFd = 231;

inline constexpr uint32_t kMaxTrackedFiles = 1 << 16;

struct FileId {
  uint64_t device = 0;
  uint64_t inode = 0;

  bool operator==(const FileId&) const = default;
  bool operator<(const FileId& other) const {
    return device != other.device ? device < other.device : inode < other.inode;
  }
};

struct TrackedFile {
  FileId id;            // Only in recording.
  uint64_t start;       // The offset of this file in the file of contents.
  uint64_t first_size;  // The file's size at its first use, which is how much was saved.
  uint64_t capacity;  // The room that the working copy needs. Recording finds it, and replay keeps within it.
  std::atomic<uint64_t> size;  // The working copy is all zeros from this offset on.
  uint64_t position;           // Where its last read or write ended.
  uint64_t was_read;
};

// In recording, the table is followed by `base_count` sorted FileIds, which are the shipped folder's files.
struct FileTable {
  char contents_path[48];
  uint64_t base_count;
  uint64_t count;
  uint64_t contents_size;
  TrackedFile files[kMaxTrackedFiles];  // In the order of first use. A file's number is its index plus one.
  uint32_t numbers[2 * kMaxTrackedFiles];  // The shim's hash table, by id.
};

}  // namespace jankbox::replay
