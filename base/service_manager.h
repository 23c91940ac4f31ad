// Tells systemd, or whatever else set NOTIFY_SOCKET, that a daemon is ready and still alive. Without that
// variable every call does nothing. No call blocks; one thread makes them all.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <string_view>

#include "base/clock.h"
#include "base/fd.h"

namespace jankbox {

class ServiceManager {
 public:
  // Unsets the variables, so that child processes cannot notify in the daemon's name. Call this before
  // starting any thread.
  static ServiceManager TakeFromEnvironment();

  // Sends the notifications that are due, and returns the time by which it must be called again. Call it from
  // the loop that the watchdog is meant to supervise.
  Nanos Step(Nanos now, bool ready);
  bool is_present() const { return static_cast<bool>(socket_); }
  void Stopping() { Send("STOPPING=1"); }

 private:
  bool Send(std::string_view state) const;

  Fd socket_;
  sockaddr_un address_{};
  socklen_t address_size_ = 0;
  Nanos watchdog_interval_ = 0;
  Nanos next_watchdog_ = kNever;
  bool sent_ready_ = false;
};

}  // namespace jankbox
