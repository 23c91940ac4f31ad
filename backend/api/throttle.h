// Limits the request rate and the concurrent bodies of each token, within this process. Nothing is counted by
// address, so devices behind one NAT or proxy cannot lock each other out, and a caller without a token cannot
// use up anyone's share. Any thread may call it.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/clock.h"

namespace jankbox::backend {

class Throttle {
 public:
  struct Limits {
    int64_t requests_per_second = 100;
    // How many seconds' worth of requests may come at once. The default is enough for the 4,096 pieces of the
    // largest bundle, or for a fleet to enrol with one token.
    Nanos burst = 50 * kSecond;
    // Half of the workers, since a body's last piece can occupy a worker for long.
    size_t bodies_at_once = 8;
  };
  // A slot is held while a body is being read. The throttle must outlive it.
  using BodySlot = std::shared_ptr<void>;

  Throttle() = default;
  explicit Throttle(const Limits& limits) : limits_(limits) {}

  const Limits& limits() const { return limits_; }

  // Returns zero if the request may go ahead, or else how long to wait. A refused request is not counted.
  Nanos Admit(const std::string& token_id, Nanos now);
  // Returns null if the token is already sending bodies_at_once bodies.
  BodySlot TryTakeBodySlot(const std::string& token_id);

 private:
  const Limits limits_{};
  std::mutex mutex_;
  std::map<std::string, Nanos> refilled_at_;  // When each token will have its whole burst again.
  Nanos next_sweep_ = 0;
  std::map<std::string, size_t> bodies_;
};

}  // namespace jankbox::backend
