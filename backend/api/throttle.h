// What each token may ask of this process. Nothing is counted by address, so devices behind one NAT or proxy
// cannot lock each other out, and a stranger cannot use up anyone's share. Safe from any thread.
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
    // Enough at once for the 4,096 pieces of the largest bundle, or for a fleet to enrol with one token.
    Nanos burst = 50 * kSecond;
    size_t bodies_at_once = 8;  // Half of the workers, which a body's last piece can hold for long.
  };
  // Held while a body is being read. The throttle must outlive it.
  using BodySlot = std::shared_ptr<void>;

  Throttle() = default;
  explicit Throttle(const Limits& limits) : limits_(limits) {}

  const Limits& limits() const { return limits_; }

  // Zero if the request may go ahead, or else how long until one may. A refused request costs nothing.
  Nanos Admit(const std::string& token_id, Nanos now);
  // Null if the token has too many already.
  BodySlot TryTakeBodySlot(const std::string& token_id);

 private:
  const Limits limits_{};
  std::mutex mutex_;
  std::map<std::string, Nanos> refilled_at_;  // When each would have its whole burst again.
  Nanos next_sweep_ = 0;
  std::map<std::string, size_t> bodies_;
};

}  // namespace jankbox::backend
