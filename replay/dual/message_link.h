// Sends and receives messages over a ByteLink, each as its size in four bytes and then its wire form. No call
// blocks.
#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/byte_link.h"
#include "base/clock.h"
#include "base/wire.h"

namespace jankbox::replay {

class MessageLink {
 public:
  static constexpr size_t kMaxMessage = 128 << 10;
  // Well below the idle timeout of a proxy.
  static constexpr Nanos kHeartbeatInterval = 5 * kSecond;

  // `link` must outlive the MessageLink.
  MessageLink(ByteLink& link, Nanos idle_timeout, Nanos now)
      : link_(link), idle_timeout_(idle_timeout), last_received_(now), last_heartbeat_(now) {}

  // Both only queue the message; Tick sends it.
  void SendEncoded(std::string_view message);
  template <class Message>
  void Send(const Message& message) {
    SendEncoded(wire::Encode(message));
  }
  // A sender of anything but small messages waits until this is true.
  bool has_room() const { return queued_.size() < 2 * kMaxMessage; }
  bool is_flushed() const { return queued_.empty() && unsent_.empty(); }

  // Returns nullopt until a whole message has arrived. A malformed message gives an error with the code
  // EBADMSG.
  template <class Message>
  Result<std::optional<Message>> Receive() {
    const std::optional<std::string_view> bytes = JB_TRY(ReceiveEncoded());
    if (!bytes) return std::optional<Message>();
    std::optional<Message> message = wire::Decode<Message>(*bytes);
    if (!message) return Error{"the other side sent a malformed message", EBADMSG};
    return message;
  }

  // Sends as much as the link accepts, and a heartbeat when one is due. Fails once the peer has been silent
  // for the idle timeout. Time during which the caller is not `reading` does not count.
  Status Tick(Nanos now, bool reading = true);
  pollfd PollFd(bool reading = true) const;

 private:
  // The returned view is valid until the next call.
  Result<std::optional<std::string_view>> ReceiveEncoded();

  ByteLink& link_;
  Nanos idle_timeout_;
  Nanos last_received_;
  Nanos last_heartbeat_;
  bool has_received_ = false;
  std::string input_;
  size_t input_used_ = 0;
  std::string queued_;
  std::string sending_;  // It stays in place until all of it is sent, as TLS needs.
  std::string_view unsent_;
};

}  // namespace jankbox::replay
