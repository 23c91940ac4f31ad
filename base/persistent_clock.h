// A clock for limits such as "so much in a day": CLOCK_BOOTTIME, carried on across reboots. Stepping the
// wall clock of a running system neither lifts such a limit nor prolongs it.
#pragma once

#include <algorithm>
#include <string>

#include "base/clock.h"
#include "base/wire.h"

namespace jankbox {

struct ClockReading {
  std::string boot_id;
  Nanos boot = 0;
  Nanos wall = 0;
  JB_WIRE_FIELDS(boot_id, boot, wall)
};

// The owner must save the clock together with any times that were read from it.
class PersistentClock {
 public:
  // Returns false if the clock was restored from damaged bytes.
  bool IsSane() const { return IsSaneTime(time_) && IsSaneTime(last_.boot) && last_.wall >= 0; }
  static bool IsSaneTime(Nanos time) { return time >= 0 && time < kNever; }

  void Advance(const ClockReading& now) {
    Nanos passed = std::max<Nanos>(now.boot - last_.boot, 0);
    if (now.boot_id != last_.boot_id) {
      // Only the wall clock can tell how long the device was off. The time that has passed is at least the
      // uptime of this boot.
      const bool wall_knows = IsSet(last_.wall) && IsSet(now.wall);
      passed = std::max(wall_knows ? std::min(now.wall - last_.wall, kDay) : 0, now.boot);
    }
    time_ += passed;
    last_ = {now.boot_id, now.boot, IsSet(now.wall) ? now.wall : 0};
  }

  // time() is the time at the last Advance. TimeAt() converts a later CLOCK_BOOTTIME reading of the same
  // boot.
  Nanos time() const { return time_; }
  Nanos TimeAt(Nanos boot) const { return time_ + boot - last_.boot; }

  JB_WIRE_FIELDS(last_, time_)

 private:
  // A device with no battery-backed clock starts in 1970 or 2000. Correcting that date must not count as
  // elapsed time.
  static bool IsSet(Nanos wall) { return wall > 50 * (365 * kDay); }

  ClockReading last_;
  Nanos time_ = 0;
};

}  // namespace jankbox
