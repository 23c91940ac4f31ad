#include "events/replay_log.h"

#define XXH_INLINE_ALL
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "base/files.h"
#include "base/text.h"
#include "base/units.h"

namespace jankbox::events {
namespace {

struct LogSink {
  std::function<Status()> restart;
  std::function<Status(std::string_view)> add;
};

const LiveReplayLog& HeaderOf(std::string_view live) {
  return *reinterpret_cast<const LiveReplayLog*>(live.data());
}

bool IsLiveLog(std::string_view live) {
  return live.size() > sizeof(LiveReplayLog) && HeaderOf(live).magic == kReplayMagic;
}

template <class T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// The records before the first checkpoint, and then the ring's content, which wraps and so has two parts.
struct HeldRecords {
  std::string_view parts[3];
  uint64_t begin = 0;
  bool consistent = false;
};

HeldRecords FindRecords(std::string_view live) {
  const LiveReplayLog& header = HeaderOf(live);
  const std::string_view space = live.substr(sizeof header);
  const uint64_t begin = header.begin;
  const uint64_t commit = header.commit;
  const uint64_t ring_start = header.ring_start;
  if (ring_start == 0) return {{space.substr(0, commit)}, begin, commit <= space.size()};
  if (ring_start >= space.size() || begin < ring_start || commit < begin) return {};
  const std::string_view ring = space.substr(ring_start);
  const std::string_view older = ring.substr((begin - ring_start) % ring.size(), commit - begin);
  return {{space.substr(0, ring_start), older, ring.substr(0, commit - begin - older.size())},
          begin,
          commit - begin <= ring.size()};
}

Status WriteFinished(const LiveReplayLog& live, const HeldRecords& records, ReplayEnding ending,
                     const std::string& reason, const LogSink& sink) {
  const std::string names(live.names, std::min<uint64_t>(live.names_size, sizeof live.names));
  ReplayFileHeader header{kReplayMagic, kReplayFormat, live.flags & kReplaySerial, ending};
  header.reason_size = reason.size();
  header.names_size = names.size();
  for (const std::string_view part : records.parts) header.records_size += part.size();

  JB_TRY(sink.restart());
  XXH3_state_t checksum;
  XXH3_64bits_reset(&checksum);
  for (std::string_view part : {BytesOf(header), std::string_view(reason), std::string_view(names),
                                records.parts[0], records.parts[1], records.parts[2]}) {
    // The pieces are small, so that each is still in the cache when it is copied.
    for (; !part.empty(); part.remove_prefix(std::min<size_t>(part.size(), 256 * kKiB))) {
      const std::string_view piece = part.substr(0, 256 * kKiB);
      XXH3_64bits_update(&checksum, piece.data(), piece.size());
      JB_TRY(sink.add(piece));
    }
  }
  const uint64_t sum = XXH3_64bits_digest(&checksum);
  return sink.add(BytesOf(sum));
}

Status SealInto(std::string_view live, ReplayEnding ending, const LogSink& sink) {
  if (!IsLiveLog(live)) return Error{WhyNotReplayable(live)};
  constexpr int kAttempts = 8;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::string reason = WhyNotReplayable(live);
    if (!reason.empty() && ending.kind != ReplayEnding::kUnreplayable) return Error{reason};
    const HeldRecords records = FindRecords(live);
    if (!records.consistent) continue;
    JB_TRY(WriteFinished(HeaderOf(live), records, ending, reason, sink));
    std::atomic_thread_fence(std::memory_order_acquire);
    if (HeaderOf(live).begin == records.begin && WhyNotReplayable(live) == reason) return {};
  }
  return Fail("the program overwrote its log faster than it could be copied; raise replay.max_log");
}

}  // namespace

std::string WhyNotReplayable(std::string_view live) {
  if (!IsLiveLog(live)) return "the program's log is damaged";
  const LiveReplayLog& header = HeaderOf(live);
  switch (header.state) {
    case LiveReplayLog::kRecording:
      return "";
    case LiveReplayLog::kWaiting:
      return "the program did not load the shim, as a static or set-user-id executable does not";
    case LiveReplayLog::kFull:
      return Format("the program ran past replay.max_log ({}) without a checkpoint that fits",
                    FormatSize(live.size()));
    default:
      const std::string reason(header.reason, strnlen(header.reason, sizeof header.reason));
      return reason.empty() ? "the program's log is damaged" : Printable(reason);
  }
}

Result<std::string> SealReplayLog(std::string_view live, ReplayEnding ending) {
  std::string log;
  const auto restart = [&]() -> Status {
    log.clear();
    log.reserve(std::min<uint64_t>(HeaderOf(live).commit, live.size()) + 2 * sizeof(LiveReplayLog));
    return {};
  };
  const auto add = [&](std::string_view bytes) -> Status {
    log += bytes;
    return {};
  };
  JB_TRY(SealInto(live, ending, {restart, add}));
  return log;
}

Status SealReplayLogTo(std::string_view live, ReplayEnding ending, int fd) {
  bool begun = false;
  const auto restart = [&]() -> Status {
    if (!std::exchange(begun, true) || (ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0)) return {};
    return FailErrno("cannot start the log again");
  };
  return SealInto(live, ending, {restart, [&](std::string_view bytes) { return WriteAll(fd, bytes); }});
}

uint64_t ReplayChecksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace jankbox::events
