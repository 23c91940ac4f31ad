// Takes out the glitches that would not have fired if no debugger had paused their app.
#pragma once

#include <cstdint>
#include <functional>

#include "agent/triggers/glitch_update.h"
#include "config/settings.h"

namespace jankbox::agent {

class DebuggerFilter {
 public:
  // Returns for how much of the glitch a debugger held its process.
  using TimePaused = std::function<Nanos(const events::Glitch&)>;

  DebuggerFilter(const config::Settings::Trigger& thresholds, TimePaused time_paused)
      : thresholds_(thresholds), time_paused_(std::move(time_paused)) {}

  // Returns how many new glitches it took out. One that goes on is put back once it passes its threshold even
  // without the pauses, so call this regularly, with or without updates.
  uint64_t Apply(Nanos now, GlitchQueue& updates);

 private:
  bool IsDueToPauses(const events::Glitch& glitch) const;

  const config::Settings::Trigger& thresholds_;  // The thresholds may change between calls.
  TimePaused time_paused_;
  std::vector<events::Glitch> held_;
};

}  // namespace jankbox::agent
