// The cooldown and the daily caps: when recent captures began, and whether another may begin.
//
// A day is the last 24 hours of a PersistentClock, so the limits hold across reboots and ignore the wall
// clock. Every `boot_now` is a reading of CLOCK_BOOTTIME. The members are saved as part of PersistentState.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/persistent_clock.h"
#include "config/settings.h"

namespace jankbox::agent {

struct CaptureLimits {
  // The captures of one minute all count until a day after the last of them. This keeps the saved state
  // small however high the caps are.
  struct Minute {
    Nanos last = 0;
    uint32_t count = 0;
    JB_WIRE_FIELDS(last, count)
  };

  // Returns the limit that forbids another capture, as a reason to count, or an empty string if none does.
  std::string_view Check(bool is_report, const config::Settings::Capture& settings, Nanos boot_now) const {
    if (is_report) return CountToday(reports, boot_now) >= settings.max_reports_per_day ? "report_cap" : "";
    if (CountToday(captures, boot_now) >= settings.max_per_day) return "daily_cap";
    return !captures.empty() && clock.TimeAt(boot_now) - captures.back().last < settings.cooldown ? "cooldown"
                                                                                                  : "";
  }

  void Count(bool is_report, Nanos boot_now) {
    const Nanos now = clock.TimeAt(boot_now);
    std::vector<Minute>& minutes = is_report ? reports : captures;
    std::erase_if(minutes, [&](const Minute& minute) { return now - minute.last >= kDay; });
    if (minutes.empty() || minutes.back().last / kMinute != now / kMinute) minutes.emplace_back();
    minutes.back() = {now, minutes.back().count + 1};
  }

  uint32_t CountToday(const std::vector<Minute>& minutes, Nanos boot_now) const {
    uint32_t count = 0;
    for (const Minute& minute : minutes) {
      if (clock.TimeAt(boot_now) - minute.last < kDay) count += minute.count;
    }
    return count;
  }

  PersistentClock clock;
  std::vector<Minute> captures;  // Only automatic ones.
  std::vector<Minute> reports;
};

}  // namespace jankbox::agent
