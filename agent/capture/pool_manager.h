// Owns the agent's pool: creates, resizes and replaces it, and maps its clock to CLOCK_MONOTONIC.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "agent/sources/record_sink.h"
#include "buffer/pool.h"
#include "config/settings.h"
#include "events/clock_map.h"
#include "protocol/agent_messages.h"

namespace jankbox::agent {

class PoolManager {
 public:
  explicit PoolManager(const config::Settings& settings)
      : settings_(settings), base_bytes_(settings.pool.size) {}

  // Creates the pool, or replaces it. Clients of the old pool must connect again.
  Status Recreate();
  // Call it once the sources have started. No earlier part of the pool counts as complete.
  void MarkStart() { made_at_ = MonoNow(); }
  // Returns why the pool must be replaced, as a reason to count, or an empty string if it is sound.
  std::string_view FindFault();
  // Ties the pool's clock to CLOCK_MONOTONIC. Call it often, because NTP adjusts that clock's rate.
  void Calibrate();

  Status Resize(uint64_t bytes);
  // `bytes` is the most that any app asks for, or zero. The pool is the larger of that and its base size.
  void SetRequestedSize(uint64_t bytes);

  events::ClientId AllocateClientId();
  protocol::Welcome WelcomeFor(events::ClientId client) const;

  // Converts a time on the pool's clock to CLOCK_MONOTONIC. The result is never before the pool's start.
  Nanos ToMono(uint64_t ticks) const {
    return ticks == 0 ? made_at_ : std::max(made_at_, clock_.ToMono(ticks));
  }
  Nanos CompleteSince() const { return ToMono(pool_->CompleteSince()); }

  buffer::Pool& pool() { return *pool_; }
  RecordSink& sink() { return sink_; }  // The reference stays valid when the pool is replaced.
  const events::ClockMap& clock() const { return clock_; }
  uint64_t id() const { return id_; }

 private:
  const config::Settings& settings_;
  uint64_t base_bytes_;
  uint64_t requested_bytes_ = 0;
  std::unique_ptr<buffer::Pool> pool_;
  uint64_t id_ = 0;
  Nanos made_at_ = 0;
  RecordSink sink_;
  events::ClockMap clock_;
  bool clock_ran_backwards_ = false;
};

}  // namespace jankbox::agent
