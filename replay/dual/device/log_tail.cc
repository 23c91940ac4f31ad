#include "replay/dual/device/log_tail.h"

#include <algorithm>

#include "base/units.h"
#include "events/replay_log.h"

namespace jankbox::replay {

using events::LiveReplayLog;

Result<LogTail> LogTail::Open(const std::string& program, uint64_t max_bytes, bool serial) {
  const auto size = static_cast<size_t>(std::max<uint64_t>(max_bytes, 2 * sizeof(LiveReplayLog)));
  LogTail tail;
  tail.file_ = JB_TRY(MakeFixedMemoryFile("jankbox-replay-log", size));
  tail.mapping_ = JB_TRY(Mapping::ReadWrite(tail.file_.get(), size));
  tail.program_hash_ = events::ReplayChecksum(program);
  auto& header = *reinterpret_cast<LiveReplayLog*>(tail.mapping_.data());
  header.magic = events::kReplayMagic;
  header.flags = serial ? events::kReplaySerial : 0;
  return tail;
}

Result<std::optional<protocol::LogPiece>> LogTail::Next(bool program_has_ended) {
  const auto& header = *reinterpret_cast<const LiveReplayLog*>(mapping_.data());
  const std::string_view space = mapping_.bytes().substr(sizeof header);
  const auto too_long = [&] {
    return Fail("the log outgrew replay.max_log ({})", FormatSize(mapping_.size()));
  };
  const uint32_t state = header.state;
  if (state == LiveReplayLog::kWaiting && !program_has_ended) return std::optional<protocol::LogPiece>();
  if (state == LiveReplayLog::kFull) return too_long();
  if (state != LiveReplayLog::kRecording) return Error{events::WhyNotReplayable(mapping_.bytes())};
  if (header.program_hash != program_hash_) return Fail("another executable ran than the one that is listed");

  if (read_ == goal_) goal_ = std::max<uint64_t>(header.commit, read_);
  if (read_ == goal_) return std::optional<protocol::LogPiece>();
  if (goal_ > space.size()) return too_long();
  const std::string_view names(
      header.names, static_cast<size_t>(std::min<uint64_t>(header.names_size, sizeof header.names)));
  protocol::LogPiece piece{.serial = (header.flags & events::kReplaySerial) != 0,
                           .names = std::string(names.substr(std::min(names_read_, names.size()))),
                           .records = std::string(space.substr(static_cast<size_t>(read_),
                                                               static_cast<size_t>(std::min<uint64_t>(
                                                                   goal_ - read_, protocol::kMaxLogPiece))))};
  // With checkpoints, a full log wraps around, and may have overwritten what was just copied.
  std::atomic_thread_fence(std::memory_order_acquire);
  if (header.begin > header.ring_start && header.ring_start != 0) return too_long();
  names_read_ = names.size();
  read_ += piece.records.size();
  piece.ends_at_record = read_ == goal_;
  return std::optional(std::move(piece));
}

}  // namespace jankbox::replay
