// The agent's pool, with what goes with it: its clock, its size, and the way to a new one.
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

  // Makes the pool, or replaces it. Clients of an old one must connect again.
  Status Renew();
  // Nothing counts as complete before this moment, as the sources were still starting.
  void MarkStart() { made_at_ = MonoNow(); }
  // Why the pool must be replaced, as a reason to count; empty if it is sound.
  std::string_view FindTrouble();
  // Ties the pool's clock to CLOCK_MONOTONIC. Do it often: the rate of the latter is steered.
  void Calibrate();

  Status Resize(uint64_t bytes);
  // The most that any app asks for, or zero. The pool is the larger of this and its own size.
  void HoldAtLeast(uint64_t bytes);

  events::ClientId DrawClientId();
  protocol::Welcome TermsFor(events::ClientId client) const;

  // CLOCK_MONOTONIC for a moment on the pool's clock, and no earlier than the pool's start.
  Nanos ToMono(uint64_t ticks) const {
    return ticks == 0 ? made_at_ : std::max(made_at_, clock_.ToMono(ticks));
  }
  Nanos CompleteSince() const { return ToMono(pool_->CompleteSince()); }

  buffer::Pool& pool() { return *pool_; }
  RecordSink& sink() { return sink_; }  // The same object, whichever pool it writes to.
  const events::ClockMap& clock() const { return clock_; }
  uint64_t id() const { return id_; }

 private:
  buffer::WritePath write_path() const;

  const config::Settings& settings_;
  uint64_t base_bytes_;
  uint64_t held_bytes_ = 0;
  std::unique_ptr<buffer::Pool> pool_;
  uint64_t id_ = 0;
  Nanos made_at_ = 0;
  RecordSink sink_;
  events::ClockMap clock_;
  bool clock_ran_backwards_ = false;
};

}  // namespace jankbox::agent
