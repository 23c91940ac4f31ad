#include "replay/dual/message_link.h"

#include <cstring>
#include <utility>

#include "base/units.h"
#include "protocol/dual_messages.h"

namespace jankbox::replay {

void MessageLink::SendEncoded(std::string_view message) {
  const auto size = static_cast<uint32_t>(message.size());
  queued_.append(reinterpret_cast<const char*>(&size), sizeof size).append(message);
}

Result<std::optional<std::string_view>> MessageLink::ReceiveEncoded() {
  for (;;) {
    const std::string_view rest = std::string_view(input_).substr(input_used_);
    if (uint32_t size = 0; rest.size() >= sizeof size) {
      std::memcpy(&size, rest.data(), sizeof size);
      if (size > kMaxMessage)
        return Error{Format("the other side sent a message of over {}", FormatSize(kMaxMessage)), EBADMSG};
      if (rest.size() >= sizeof size + size) {
        input_used_ += sizeof size + size;
        return std::optional(rest.substr(sizeof size, size));
      }
    }
    input_.erase(0, std::exchange(input_used_, 0));
    if (!JB_TRY(link_.Read(input_))) return std::optional<std::string_view>();
    has_received_ = true;
  }
}

Status MessageLink::Tick(Nanos now, bool reading) {
  if (std::exchange(has_received_, false) || !reading) last_received_ = now;
  if (now - last_received_ > idle_timeout_)
    return Fail("the other side has said nothing for {}", FormatDuration(idle_timeout_));
  if (now - last_heartbeat_ >= kHeartbeatInterval && is_flushed()) {
    last_heartbeat_ = now;
    Send(protocol::ToServer(protocol::Heartbeat{}));  // It is the same in both directions.
  }
  while (!is_flushed()) {
    if (unsent_.empty()) unsent_ = sending_ = std::exchange(queued_, {});
    const size_t before = unsent_.size();
    JB_TRY(link_.Write(unsent_));
    if (unsent_.size() == before) break;
  }
  return {};
}

pollfd MessageLink::PollFd(bool reading) const {
  const auto events = static_cast<int16_t>((reading ? POLLIN : 0) | (is_flushed() ? 0 : POLLOUT));
  return {events != 0 ? link_.fd() : -1, events, 0};
}

}  // namespace jankbox::replay
