// The server's copy of a device's growing log, and the mailbox for early results. The sandbox can write to
// both, so every size is kept in this object, and only Snapshot reads the shared memory back.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/memory_file.h"
#include "protocol/dual_messages.h"
#include "replay/log/dual_interface.h"
#include "replay/log/log.h"

namespace jankbox::replay {

class LogMirror {
 public:
  static Result<std::unique_ptr<LogMirror>> Open(uint64_t max_bytes, bool may_run_ahead);

  int log_file() const { return log_file_.get(); }
  int mailbox_file() const { return mailbox_file_.get(); }

  // Fails on a message that no correct device would send.
  Status OnMessage(const protocol::ToServer& message);
  bool has_records() const { return has_records_; }

  // Another thread may call has_ended and Snapshot.
  bool has_ended() const { return has_ended_; }
  // Returns the records so far, parsed and checked. `unended` is used as the ending if the device has not
  // sent one.
  Result<Log> Snapshot(events::ReplayEnding unended) const;

 private:
  LogMirror() = default;
  events::LiveReplayLog& header() const { return *reinterpret_cast<events::LiveReplayLog*>(log_.data()); }
  Mailbox& mailbox() const { return *reinterpret_cast<Mailbox*>(mailbox_.data()); }
  Status Apply(const protocol::Heartbeat& heartbeat);
  Status Apply(const protocol::LogPiece& piece);
  Status Apply(const protocol::LogEnd& end);
  Status Apply(const protocol::EarlyAnswer& answer);

  Fd log_file_;
  Fd mailbox_file_;
  Mapping log_;
  Mapping mailbox_;
  size_t records_size_ = 0;
  size_t names_size_ = 0;
  bool has_records_ = false;
  events::ReplayEnding ending_;
  std::atomic<bool> has_ended_{false};
};

}  // namespace jankbox::replay
