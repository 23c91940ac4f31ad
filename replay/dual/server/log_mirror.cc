#include "replay/dual/server/log_mirror.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <climits>

#include "base/units.h"
#include "events/replay_log.h"

namespace jankbox::replay {

using events::LiveReplayLog;
using events::ReplayEnding;

Result<std::unique_ptr<LogMirror>> LogMirror::Open(uint64_t max_bytes, bool may_run_ahead) {
  std::unique_ptr<LogMirror> mirror(new LogMirror);
  const size_t size = sizeof(LiveReplayLog) + static_cast<size_t>(max_bytes);
  mirror->log_file_ = JB_TRY(MakeFixedMemoryFile("jankbox-dual-log", size));
  mirror->log_ = JB_TRY(Mapping::ReadWrite(mirror->log_file(), size));
  mirror->mailbox_file_ = JB_TRY(MakeFixedMemoryFile("jankbox-dual-mailbox", sizeof(Mailbox)));
  mirror->mailbox_ = JB_TRY(Mapping::ReadWrite(mirror->mailbox_file(), sizeof(Mailbox)));
  mirror->header().magic = events::kReplayMagic;
  mirror->header().state = LiveReplayLog::kRecording;
  mirror->mailbox().may_run_ahead = may_run_ahead ? 1 : 0;
  return mirror;
}

Status LogMirror::OnMessage(const protocol::ToServer& message) {
  if (has_ended_ && !std::holds_alternative<protocol::Heartbeat>(message))
    return Fail("the device went on after its log's end");
  JB_TRY(std::visit([this](const auto& content) { return this->Apply(content); }, message));
  ++mailbox().changes;
  syscall(SYS_futex, &mailbox().changes, FUTEX_WAKE, INT_MAX);
  return {};
}

Status LogMirror::Apply(const protocol::Heartbeat& /*heartbeat*/) { return {}; }

Status LogMirror::Apply(const protocol::LogPiece& piece) {
  LiveReplayLog& log = header();
  if (piece.names.size() >= sizeof log.names - names_size_ ||
      (!piece.names.empty() && piece.names.back() != '\0'))
    return Fail("the log is damaged: its names are malformed");
  const size_t capacity = log_.size() - sizeof log;
  if (piece.records.size() > capacity - records_size_)
    return Fail("the log outgrew the server's limit of {}", FormatSize(capacity));
  if (records_size_ == 0) log.flags = piece.serial ? events::kReplaySerial : 0;
  names_size_ += piece.names.copy(log.names + names_size_, piece.names.size());
  records_size_ += piece.records.copy(log_.data() + sizeof log + records_size_, piece.records.size());
  log.names_size = names_size_;
  if (piece.ends_at_record) log.commit = records_size_;
  has_records_ |= piece.ends_at_record;
  return {};
}

Status LogMirror::Apply(const protocol::LogEnd& end) {
  if (!has_records_) return Fail("the log is damaged: it has no events");
  header().ending = ending_ = {end.by_signal ? ReplayEnding::kSignal : ReplayEnding::kExit, end.value};
  header().has_ended = 1;
  has_ended_ = true;
  return {};
}

Status LogMirror::Apply(const protocol::EarlyAnswer& answer) {
  if (answer.bytes.size() > kMaxEarlyInput) return Fail("the device answered with more than was asked for");
  mailbox().size = static_cast<uint32_t>(answer.bytes.copy(mailbox().bytes, answer.bytes.size()));
  mailbox().answered = answer.event;
  return {};
}

Result<Log> LogMirror::Snapshot(ReplayEnding unended) const {
  return Log::Parse(JB_TRY(events::SealReplayLog(log_.bytes(), has_ended_ ? ending_ : unended)));
}

}  // namespace jankbox::replay
