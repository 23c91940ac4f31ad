// The device's event loop in a dual run. No failure of the server or the link stops the program: the device
// only disconnects.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <optional>
#include <string>

#include "events/replay_layout.h"
#include "replay/dual/device/dial.h"
#include "replay/dual/device/early_performer.h"
#include "replay/dual/device/input_relay.h"
#include "replay/dual/device/log_tail.h"
#include "replay/dual/device/program_output.h"
#include "replay/dual/message_link.h"

namespace jankbox::replay {

class DeviceRun {
 public:
  struct Parts {
    ProgramOutput output;
    InputRelay input;
    EarlyPerformer early;
    LogTail log;
  };
  struct Rules {
    bool verify = false;
    Nanos patience = kMinute;  // How long the server may send nothing.
    std::function<Status()> may_go_on;  // Called every second while connected; an error disconnects.
  };

  // `parts` must outlive the DeviceRun.
  DeviceRun(Parts& parts, Rules rules, std::future<DialedLink> dialing)
      : parts_(parts), rules_(std::move(rules)), dialing_(std::move(dialing)) {}

  // Returns once the program and its output have ended and, with `verify`, the server has sent its verdict or
  // been dropped.
  void Run();
  // Another thread calls this when the program has ended.
  void NoteEnding(events::ReplayEnding ending);

  bool has_passed() const { return has_passed_; }

 private:
  bool has_server() const { return dialing_.valid() || messages_.has_value(); }
  bool IsListening() const;
  Status Converse();
  Status Listen();
  Status SendLog();
  Status Hear(const protocol::Heartbeat& heartbeat);
  Status Hear(const protocol::ServerOutput& output);
  Status Hear(const protocol::EarlyAsk& ask);
  Status Hear(const protocol::RunVerdict& verdict);
  void HangUp();

  Parts& parts_;
  Rules rules_;
  std::future<DialedLink> dialing_;
  std::shared_ptr<ByteLink> link_;
  std::optional<MessageLink> messages_;
  events::ReplayEnding ending_;
  std::atomic<bool> has_ended_{false};
  bool has_sent_end_ = false;
  bool has_passed_ = false;
  bool was_busy_ = false;
  bool has_unread_messages_ = false;
  Nanos next_check_ = 0;
};

}  // namespace jankbox::replay
