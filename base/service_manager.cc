#include "base/service_manager.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <string>

#include "base/text.h"

namespace jankbox {
namespace {

// The manager's queue can be full while a machine boots.
constexpr Nanos kResendPause = 100 * kMillisecond;

std::string TakeVariable(const char* name) {
  const char* value = getenv(name);
  std::string taken = value == nullptr ? "" : value;
  unsetenv(name);
  return taken;
}

}  // namespace

ServiceManager ServiceManager::TakeFromEnvironment() {
  std::string path = TakeVariable("NOTIFY_SOCKET");
  const auto timeout_us = ParseNumber<Nanos>(TakeVariable("WATCHDOG_USEC")).value_or(0);
  const std::string watched = TakeVariable("WATCHDOG_PID");

  ServiceManager manager;
  const bool is_abstract = path.starts_with('@');
  if ((!is_abstract && !path.starts_with('/')) || path.size() > sizeof manager.address_.sun_path)
    return manager;
  if (is_abstract) path[0] = '\0';
  manager.address_.sun_family = AF_UNIX;
  path.copy(manager.address_.sun_path, path.size());
  manager.address_size_ = offsetof(sockaddr_un, sun_path) + path.size();
  manager.socket_.Reset(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (timeout_us > 0 && (watched.empty() || ParseNumber<pid_t>(watched) == getpid())) {
    // Notify four times in each timeout, so that a stall must last most of the timeout to count as a hang.
    manager.watchdog_interval_ = std::min(timeout_us, kDay / kMicrosecond) * kMicrosecond / 4;
    manager.next_watchdog_ = 0;
  }
  return manager;
}

Nanos ServiceManager::Step(Nanos now, bool ready) {
  if (ready && !sent_ready_) sent_ready_ = Send("READY=1");
  if (now >= next_watchdog_) next_watchdog_ = now + (Send("WATCHDOG=1") ? watchdog_interval_ : kResendPause);
  return ready && !sent_ready_ ? std::min(next_watchdog_, now + kResendPause) : next_watchdog_;
}

// Returns false only if a retry could succeed.
bool ServiceManager::Send(std::string_view state) const {
  if (!socket_) return true;
  return sendto(socket_.get(), state.data(), state.size(), MSG_NOSIGNAL,
                reinterpret_cast<const sockaddr*>(&address_), address_size_) >= 0 ||
         errno != EAGAIN;
}

}  // namespace jankbox
