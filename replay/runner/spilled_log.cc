#include "replay/runner/spilled_log.h"

#include <algorithm>

#include "base/files.h"
#include "base/memory_file.h"
#include "events/replay_log.h"

namespace jankbox::replay {
namespace {

Status WriteAt(int fd, uint64_t offset, std::string_view bytes) {
  if (lseek(fd, static_cast<off_t>(offset), SEEK_SET) < 0) return FailErrno("cannot write");
  return WriteAll(fd, bytes);
}

}  // namespace

// Completes the file `fd`, to which the shim has moved the older records of `live`. The program has ended.
Status FinishSpilledLog(std::string_view live, events::ReplayEnding ending, int fd) {
  const auto& state = *reinterpret_cast<const events::LiveReplayLog*>(live.data());
  const uint64_t commit = state.commit;
  const uint64_t spilled = std::min<uint64_t>(state.spilled, commit);
  JB_TRY(WriteAt(fd, events::kSpillOffset + spilled, live.substr(sizeof state, commit - spilled)));
  const uint64_t end = events::kSpillOffset + commit;
  if (ftruncate(fd, static_cast<off_t>(end)) != 0) return FailErrno("cannot write");

  // The records start at a fixed offset, so empty names pad the room that the reason and the real names
  // leave.
  const std::string reason = events::WhyNotReplayable(live);
  events::ReplayFileHeader header{events::kReplayMagic, events::kReplayFormat, state.flags, ending};
  header.reason_size = reason.size();
  header.names_size = sizeof state.names - reason.size();
  header.records_size = commit;
  std::string front = std::string(reinterpret_cast<const char*>(&header), sizeof header) + reason;
  front.append(state.names, std::min<uint64_t>(state.names_size, sizeof state.names));
  front.resize(events::kSpillOffset);
  JB_TRY(WriteAt(fd, 0, front));

  const Fd readable = JB_TRY(OpenFile(Format("/proc/self/fd/{}", fd), O_RDONLY));
  const uint64_t sum = events::ReplayChecksum(JB_TRY(Mapping::ReadWholeFile(readable.get())).bytes());
  return WriteAt(fd, end, {reinterpret_cast<const char*>(&sum), sizeof sum});
}

}  // namespace jankbox::replay
