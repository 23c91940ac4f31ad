// The two shapes of a replay log: live, in a memory file that the shim writes, and finished, as a file.
// docs/reference/replay-log.md specifies both. Numbers are little-endian. The shim includes this, so it needs
// no library.
#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace jankbox::events {

static_assert(std::endian::native == std::endian::little);

inline constexpr uint64_t kReplayMagic = 0x59414C504552424A;  // "JBREPLAY"
inline constexpr uint32_t kReplayFormat = 1;
inline constexpr uint32_t kReplaySerial = 1;  // A flag: one thread ran at a time.

struct ReplayEnding {
  enum Kind : uint32_t {
    kExit,          // `value` is the status.
    kSignal,        // `value` is the signal that killed the program.
    kGlitch,        // The log was taken while the program ran on.
    kUnreplayable,  // The reason is stored in the file.
  };

  Kind kind = kGlitch;
  uint32_t value = 0;
};

// The header of a live log. The records follow it. An offset counts every byte of records ever kept. Records
// below `ring_start` are stored at their offset and never overwritten; later ones wrap around in the
// remaining space.
struct LiveReplayLog {
  enum State : uint32_t {
    kWaiting,    // No shim has attached to this program.
    kRecording,  // The records up to `commit` are whole.
    kFull,       // Records are being dropped, until the next checkpoint.
    kAbandoned,  // Recording has stopped for good, and `reason` says why.
  };

  uint64_t magic;
  uint32_t flags;
  std::atomic<uint32_t> state;
  std::atomic<uint64_t> ring_start;  // The first checkpoint; 0 until there is one.
  std::atomic<uint64_t> begin;       // The oldest checkpoint held. It advances before its bytes are reused.
  std::atomic<uint64_t> commit;
  std::atomic<uint64_t> names_size;
  std::atomic<int64_t> begin_mono_ns;  // When the checkpoint at `begin` was made. It moves with `begin`.
  // Without the SDK there are no checkpoints and no agent reads this log, so the shim moves records to the
  // recorder's file and reuses the same few pages. The space after the header then starts at the offset
  // `spilled`.
  std::atomic<uint64_t> spilled;
  char spill_path[48];  // Empty if there is no such file.
  // The XXH3-64 of the executable's path. After an exec the same log is another program's.
  std::atomic<uint64_t> program_hash;
  // The recorder sets both once the program has ended, `has_ended` last.
  ReplayEnding ending;
  std::atomic<uint32_t> has_ended;
  char reason[380];
  char names[15872];  // Operation names, each ended by NUL. A record holds an index into them.
};
static_assert(sizeof(LiveReplayLog) == 16384);

// The start of a finished log. The reason, the names and the records follow, and then the XXH3-64 of it all.
struct ReplayFileHeader {
  uint64_t magic;
  uint32_t format;
  uint32_t flags;
  ReplayEnding ending;
  uint32_t reason_size;
  uint32_t names_size;
  uint64_t records_size;
};
static_assert(sizeof(ReplayFileHeader) == 40);

// Where spilled records start in their file.
inline constexpr uint64_t kSpillOffset = sizeof(ReplayFileHeader) + sizeof(LiveReplayLog::names);

}  // namespace jankbox::events
