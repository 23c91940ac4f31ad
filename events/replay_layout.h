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
    kUnreplayable,  // The file gives the reason.
  };

  Kind kind = kGlitch;
  uint32_t value = 0;
};

// The start of a live log, whose records follow it. Offsets count every byte of records ever kept. Those
// below `ring_start` lie where they say and stay for good; the rest go round the remaining space.
struct LiveReplayLog {
  enum State : uint32_t {
    kWaiting,    // No shim has attached to this program.
    kRecording,  // The records up to `commit` are whole.
    kFull,       // Records are being dropped, until the next checkpoint.
    kAbandoned,  // For `reason`.
  };

  uint64_t magic;
  uint32_t flags;
  std::atomic<uint32_t> state;
  std::atomic<uint64_t> ring_start;  // The first checkpoint; 0 until there is one.
  std::atomic<uint64_t> begin;       // The oldest checkpoint held. It moves on before its bytes are reused.
  std::atomic<uint64_t> commit;
  std::atomic<uint64_t> names_size;
  std::atomic<int64_t> begin_mono_ns;  // When the checkpoint at `begin` was made. It moves with `begin`.
  // With no SDK there is no agent to read this log and no checkpoint, so the shim moves records on to the
  // recorder's file and uses the same few pages again. The space then starts at the offset `spilled`.
  std::atomic<uint64_t> spilled;
  char spill_path[48];  // Empty if there is no such file.
  // The XXH3-64 of the executable's path. After an exec the same log is another program's.
  std::atomic<uint64_t> program_hash;
  // The recorder sets both once the program has ended, `has_ended` last.
  ReplayEnding ending;
  std::atomic<uint32_t> has_ended;
  char reason[380];
  char names[15872];  // Of operations, each ended by NUL. A record gives an index into them.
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
