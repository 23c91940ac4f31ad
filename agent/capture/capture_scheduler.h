// Decides which glitches get a window, keeps the one window that is open, and freezes it at its end.
// Glitches that come while it is open share it. Each that gets none is counted, by reason.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/capture/capture.h"
#include "agent/capture/delivery.h"
#include "agent/capture/history.h"
#include "agent/capture/replay_logs.h"
#include "agent/sources/system_recorder.h"
#include "agent/state/persistent_state.h"
#include "agent/triggers/glitch_update.h"

namespace jankbox::agent {

class CaptureScheduler {
 public:
  struct Parts {
    const config::Settings::Capture& limits;
    const config::Settings::Trigger& thresholds;
    PoolManager& pool;
    SystemRecorder& system;
    PersistentState& ledger;
    History& history;
    Delivery& delivery;
    const ReplayLogs& replay_logs;
    // Adds who the device and its apps are.
    std::function<void(events::Window&)> describe;
  };

  explicit CaptureScheduler(Parts parts) : parts_(std::move(parts)) {}

  // Drain the kernel's rings before each of these, so that its events are in the pool.
  void Hear(const GlitchUpdate& news);
  // A glitch that was suppressed and still goes on gets its window once the limits allow. Otherwise any
  // jank would hide a deadlock that began in its cooldown.
  void AdmitDeferred(Nanos now);
  // Returns the id that the bundle will have.
  Result<std::string> Report(const events::Glitch& report);
  // Secures more of the window, or freezes it, if it is time to.
  void Step(Nanos now);
  // Freezes the window now. With no room left, or a damaged pool, it has only what was secured before.
  void Close(bool may_secure_more);

  bool is_open() const { return open_.has_value(); }
  bool is_due(Nanos now) const { return open_ && now >= open_->plan().end(); }
  Nanos NextStep(Nanos now) const;

 private:
  // The reason why not, or empty.
  std::string_view Admit(const events::Glitch& glitch);
  bool AddToOpen(const events::Glitch& glitch);
  uint64_t Room(bool for_report);
  void Suppress(const events::Glitch& glitch, std::string_view reason);

  Parts parts_;
  std::optional<Capture> open_;
  config::Settings::Trigger opened_under_;
  std::vector<events::Glitch> deferred_;
  uint64_t largest_pool_ = 0;
  Nanos sampled_at_ = 0;
};

}  // namespace jankbox::agent
