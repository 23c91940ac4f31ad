// Detects slow block requests, completed or in flight. Requests that overlap on one device are one glitch.
#pragma once

#include <map>

#include "agent/triggers/glitch_update.h"
#include "agent/triggers/suspend_tracker.h"
#include "config/settings.h"
#include "events/pairing/request_pairing.h"

namespace jankbox::agent {

class SlowIoTrigger {
 public:
  SlowIoTrigger(config::Threshold threshold, const SuspendTracker& suspends)
      : threshold_(threshold.value_or(kNever)), suspends_(suspends) {}

  void set_threshold(config::Threshold threshold) { threshold_ = threshold.value_or(kNever); }

  void Completed(const events::PairedRequest& paired, Nanos time) {
    if (paired.request.latency > threshold_) Track(paired, time);
  }
  // Call it once all events up to `now` are paired. It also publishes the glitches that Completed found.
  void Check(const events::RequestPairer& requests, Nanos now, GlitchQueue& updates);

 private:
  struct Episode {
    events::Glitch glitch;
    bool announced = false;
    bool changed = false;
  };

  Episode* Track(const events::PairedRequest& paired, Nanos time);
  static void Publish(Episode& episode, GlitchQueue& updates);

  Nanos threshold_;
  const SuspendTracker& suspends_;
  std::map<uint32_t, Episode> latest_;  // By device.
  GlitchQueue superseded_;
};

}  // namespace jankbox::agent
