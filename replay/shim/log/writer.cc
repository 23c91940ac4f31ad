#include "replay/shim/log/writer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "events/replay_layout.h"
#include "replay/log/record.h"
#include "replay/shim/kernel.h"
#include "replay/shim/log/serial.h"
#include "replay/shim/sdk_bridge.h"
#include "replay/shim/state.h"

namespace jankbox::shim {
namespace {

using events::LiveReplayLog;

// Faulting pages in together costs a fraction of what it does one by one.
constexpr size_t kPopulateStep = size_t{128} << 10;
// A third less CPU goes into writes that are aligned in the file, and whose blocks are reserved already.
constexpr size_t kSpillStep = size_t{256} << 10;
constexpr size_t kReserveStep = 16 * kSpillStep;
// The ring holds this many spans between checkpoints, so that a glitch has a whole one before it.
constexpr uint64_t kSpansPerRing = 3;

struct Writer {
  LiveReplayLog* header = nullptr;
  char* space = nullptr;
  uint64_t space_size = 0;
  uint64_t populated = 0;
  bool may_spill = false;
  Lock lock;

  uint64_t head = 0;   // The log offset of the next byte.
  char* at = nullptr;  // Where that byte goes in memory.
  size_t room = 0;     // How many bytes may be written at `at`.
  bool dropping = false;

  struct Checkpoint {
    uint64_t offset;
    int64_t mono_ns;
  } checkpoints[kSpansPerRing + 2] = {};  // The checkpoints in the ring, oldest first.
  size_t checkpoint_count = 0;
  bool writing_checkpoint = false;
  uint32_t safe_points_to_skip = 0;
};

constinit Writer writer;
constinit thread_local bool next_is_checkpoint = false;

void ChangeState(uint32_t from, uint32_t to) { writer.header->state.compare_exchange_strong(from, to); }

uint64_t RingSize() { return writer.space_size - writer.header->ring_start; }

void BeginAt(const Writer::Checkpoint& checkpoint) {
  writer.header->begin_mono_ns = checkpoint.mono_ns;
  writer.header->begin = checkpoint.offset;
  std::atomic_thread_fence(std::memory_order_release);
}

bool DropOldestCheckpoint() {
  if (writer.checkpoint_count < 2) return false;
  std::copy_n(writer.checkpoints + 1, --writer.checkpoint_count, writer.checkpoints);
  BeginAt(writer.checkpoints[0]);
  return true;
}

void StartDropping() {
  writer.dropping = true;
  writer.room = 0;
  ChangeState(LiveReplayLog::kRecording, LiveReplayLog::kFull);
  if (writer.writing_checkpoint) writer.safe_points_to_skip = 1024;  // Back off: it may never fit.
}

// Moves `size` bytes of records to the recorder's file. The file is opened each time, since the program may
// close any descriptor. After a failure, records stay in memory.
void Spill(uint64_t size) {
  LiveReplayLog& header = *writer.header;
  const long fd = Syscall(SYS_openat, AT_FDCWD, +header.spill_path, O_WRONLY | O_CLOEXEC);
  const uint64_t offset = events::kSpillOffset + header.spilled;
  if (offset % kReserveStep == kSpillStep)
    Syscall(SYS_fallocate, fd, FALLOC_FL_KEEP_SIZE, offset, kReserveStep);
  const long written = Syscall(SYS_pwrite64, fd, writer.space, size, offset);
  Syscall(SYS_close, fd);
  writer.may_spill = written == static_cast<long>(size);
  if (writer.may_spill) header.spilled += size;
}

bool FindRoom() {
  const uint64_t ring_start = writer.header->ring_start;
  const auto unused = [&] { return writer.header->begin + RingSize() - writer.head; };
  if (unused() == 0 && !DropOldestCheckpoint()) {
    StartDropping();
    return false;
  }
  const uint64_t until_spill = kSpillStep - (events::kSpillOffset + writer.head) % kSpillStep;
  if (writer.may_spill && until_spill == kSpillStep) Spill(writer.head - writer.header->spilled);
  const uint64_t place = ring_start + (writer.head - ring_start) % RingSize() - writer.header->spilled;
  if (place >= writer.populated) {
    const size_t step = std::min<uint64_t>(kPopulateStep, writer.space_size - writer.populated);
    Syscall(SYS_madvise, writer.space + writer.populated, step, MADV_POPULATE_WRITE);
    writer.populated += step;
  }
  writer.at = writer.space + place;
  writer.room = std::min({unused(), writer.populated - place, until_spill});
  return true;
}

void AppendInParts(const char* bytes, size_t size) {
  while (size > 0 && !writer.dropping && (writer.room > 0 || FindRoom())) {
    const size_t part = std::min(size, writer.room);
    Append(bytes, part);
    bytes += part;
    size -= part;
  }
}

void AppendVarint(uint64_t value) {
  char bytes[replay::kMaxVarint];
  if (writer.room < sizeof bytes) return AppendInParts(bytes, replay::PutVarint(bytes, value) - bytes);
  const size_t size = replay::PutVarint(writer.at, value) - writer.at;
  writer.at += size;
  writer.head += size;
  writer.room -= size;
}

uint32_t IndexOf(Hook& hook) {
  if (const uint32_t known = hook.index_and_one.load(std::memory_order_relaxed)) return known - 1;
  LiveReplayLog& header = *writer.header;
  uint32_t index = 0;
  size_t at = 0;
  for (; at < header.names_size && header.names + at != hook.operation; ++index) {
    at += std::strlen(header.names + at) + 1;
  }
  if (at + hook.operation.size() >= sizeof header.names) {
    Abandon("the program used more kinds of call than a log can name");
  } else if (at == header.names_size) {
    *std::ranges::copy(hook.operation, header.names + at).out = '\0';
    header.names_size = at + hook.operation.size() + 1;
  }
  hook.index_and_one.store(index + 1, std::memory_order_relaxed);
  return index;
}

void BeginCheckpoint() {
  LiveReplayLog& header = *writer.header;
  const timespec now = SecondsFromNow(0);
  const Writer::Checkpoint checkpoint{writer.head, now.tv_sec * 1'000'000'000 + now.tv_nsec};
  if (header.ring_start == 0) {
    if (writer.dropping || writer.head == writer.space_size) return StartDropping();
    BeginAt(checkpoint);
    header.ring_start = writer.head;
  } else if (writer.dropping) {
    // The commit moves past the record that was cut off, and so past any offset that a reader has seen.
    header.commit = writer.head;
    BeginAt(checkpoint);
    writer.checkpoint_count = 0;
    writer.dropping = false;
  }
  if (writer.checkpoint_count == std::size(writer.checkpoints)) DropOldestCheckpoint();
  writer.checkpoints[writer.checkpoint_count++] = checkpoint;
  writer.writing_checkpoint = true;
}

void Commit() {
  AppendVarint(0);
  if (!writer.dropping) {
    writer.header->commit.store(writer.head, std::memory_order_release);
    if (writer.writing_checkpoint) ChangeState(LiveReplayLog::kFull, LiveReplayLog::kRecording);
  }
  writer.writing_checkpoint = false;
}

}  // namespace

bool OpenLiveLog(const char* path, std::string_view executable, bool serial) {
  const long fd = Syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
  if (fd < 0) return false;
  const long size = Syscall(SYS_lseek, fd, 0, SEEK_END);
  char* mapping = size > long{sizeof(LiveReplayLog)} ? MapForShim(fd, size, MAP_SHARED) : nullptr;
  Syscall(SYS_close, fd);
  auto* header = reinterpret_cast<LiveReplayLog*>(mapping);
  if (header == nullptr || header->magic != events::kReplayMagic ||
      header->state != LiveReplayLog::kWaiting) {
    return false;
  }
  Syscall(SYS_madvise, mapping, size, MADV_DONTDUMP);
  header->program_hash = XXH3_64bits(executable.data(), executable.size());
  header->spilled = header->commit = header->begin = header->ring_start = header->names_size = 0;
  header->state = LiveReplayLog::kRecording;
  writer.header = header;
  writer.space = mapping + sizeof *header;
  writer.space_size = size - sizeof *header;
  writer.may_spill = !HasSdk() && header->spill_path[0] != '\0';
  if (serial) header->flags |= events::kReplaySerial;
  process.serial = (header->flags & events::kReplaySerial) != 0;
  return true;
}

bool IsLogging() { return writer.header->state.load(std::memory_order_relaxed) == LiveReplayLog::kRecording; }
bool IsAbandoned() {
  return writer.header->state.load(std::memory_order_relaxed) == LiveReplayLog::kAbandoned;
}

void Abandon(std::string_view reason, std::string_view detail) {
  static constinit std::atomic<bool> has_reason{false};
  if (CurrentMode() != Mode::kRecord || has_reason.exchange(true)) return;
  char* out = writer.header->reason;
  const char* const end = out + sizeof writer.header->reason - 1;
  for (const std::string_view part : {reason, detail}) {
    out = std::copy_n(part.begin(), std::min<size_t>(part.size(), end - out), out);
  }
  writer.header->state = LiveReplayLog::kAbandoned;
  LetAllThreadsRun();
}

void BeginRecord(Hook& hook, std::string_view arguments, int64_t result, int error) {
  if (process.threaded) writer.lock.Take();
  if (next_is_checkpoint) BeginCheckpoint();
  next_is_checkpoint = false;
  if (IsAbandoned()) StartDropping();
  if (writer.dropping) return;
  AppendVarint(self.id);
  AppendVarint(IndexOf(hook));
  AppendVarint(arguments.size());
  Append(arguments.data(), arguments.size());
  AppendVarint(replay::Zigzag(result));
  AppendVarint(error);
}

void BeginItem(size_t size) { AppendVarint(size + 1); }

void Append(const void* bytes, size_t size) {
  if (size > writer.room) return AppendInParts(static_cast<const char*>(bytes), size);
  if (size == 0) return;
  std::memcpy(writer.at, bytes, size);
  writer.at += size;
  writer.head += size;
  writer.room -= size;
}

void CommitRecord() {
  Commit();
  if (process.threaded) writer.lock.Release();
}

void CommitLastRecord() { Commit(); }

bool IsCheckpointDue() {
  if (IsAbandoned() || !HasSdk()) return false;
  writer.lock.Take();
  bool due = !writer.dropping;
  if (writer.safe_points_to_skip > 0) {
    due = --writer.safe_points_to_skip == 0;
  } else if (writer.header->ring_start != 0) {
    const uint64_t span = writer.head - writer.checkpoints[writer.checkpoint_count - 1].offset;
    due = writer.dropping || span > RingSize() / kSpansPerRing;
  }
  writer.lock.Release();
  return due;
}

void MarkCheckpoint() { next_is_checkpoint = true; }

void AwaitNextProgram() { ChangeState(LiveReplayLog::kRecording, LiveReplayLog::kWaiting); }
void ResumeThisProgram() { ChangeState(LiveReplayLog::kWaiting, LiveReplayLog::kRecording); }

}  // namespace jankbox::shim
