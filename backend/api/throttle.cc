#include "backend/api/throttle.h"

#include <algorithm>

namespace jankbox::backend {

Nanos Throttle::Admit(const std::string& token_id, Nanos now) {
  const std::lock_guard lock(mutex_);
  if (now >= next_sweep_) {
    std::erase_if(refilled_at_, [now](const auto& entry) { return entry.second <= now; });
    next_sweep_ = now + kMinute;
  }
  Nanos& refilled_at = refilled_at_[token_id];
  const Nanos with_this_one = std::max(refilled_at, now) + kSecond / limits_.requests_per_second;
  if (with_this_one - now > limits_.burst) return with_this_one - now - limits_.burst;
  refilled_at = with_this_one;
  return 0;
}

Throttle::BodySlot Throttle::TryTakeBodySlot(const std::string& token_id) {
  std::unique_lock lock(mutex_);
  size_t& bodies = bodies_[token_id];
  if (bodies >= limits_.bodies_at_once) return nullptr;
  ++bodies;
  lock.unlock();
  return {this, [token_id](Throttle* throttle) {
            const std::lock_guard ending(throttle->mutex_);
            if (--throttle->bodies_[token_id] == 0) throttle->bodies_.erase(token_id);
          }};
}

}  // namespace jankbox::backend
