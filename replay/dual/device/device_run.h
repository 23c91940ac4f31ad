// The device's event loop in a dual run. No failure of the server or the link stops the program: the device
// only disconnects.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "base/byte_link.h"
#include "events/replay_layout.h"
#include "replay/dual/device/early_call_runner.h"
#include "replay/dual/device/input_relay.h"
#include "replay/dual/device/log_tail.h"
#include "replay/dual/device/program_output.h"
#include "replay/dual/message_link.h"

namespace jankbox::replay {

using ConnectResult = Result<std::shared_ptr<ByteLink>>;

class DeviceRun {
 public:
  struct Parts {
    ProgramOutput output;
    InputRelay input;
    EarlyCallRunner early;
    LogTail log;
  };
  struct Options {
    bool verify = false;
    Nanos idle_timeout = kMinute;           // How long the server may send nothing.
    std::function<Status()> check_consent;  // Called every second while connected; an error disconnects.
  };

  // `parts` must outlive the DeviceRun.
  DeviceRun(Parts& parts, Options options, std::future<ConnectResult> connecting)
      : parts_(parts), options_(std::move(options)), connecting_(std::move(connecting)) {}

  // Returns once the program and its output have ended and, with `verify`, the server has sent its verdict or
  // been dropped.
  void Run();
  // Another thread calls this when the program has ended.
  void SetEnding(events::ReplayEnding ending);

  bool has_passed() const { return has_passed_; }

 private:
  bool has_server() const { return connecting_.valid() || messages_.has_value(); }
  bool IsReading() const;
  Status ExchangeMessages();
  Status ReceiveMessages();
  Status SendLog();
  Status OnMessage(const protocol::Heartbeat& heartbeat);
  Status OnMessage(const protocol::ServerOutput& output);
  Status OnMessage(const protocol::EarlyRequest& request);
  Status OnMessage(const protocol::RunVerdict& verdict);
  void Disconnect();

  Parts& parts_;
  Options options_;
  std::future<ConnectResult> connecting_;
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
