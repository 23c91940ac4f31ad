// upload.daily_budget: how many bytes of bundles may be sent in any 24 hours. Automatic bundles leave a
// fifth of it to users' reports, which would otherwise wait a day behind them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/persistent_clock.h"

namespace jankbox::uploader {

class UploadBudget {
 public:
  // Empty or damaged bytes give a budget with nothing spent.
  UploadBudget(uint64_t daily_bytes, std::string_view saved);
  std::string Save() const;

  // Moves the budget to `now`. The methods below refer to the time of the last Advance.
  void Advance(const ClockReading& now);
  uint64_t Left(bool is_report) const;
  void Spend(uint64_t bytes);
  // Returns how long it is until Left is above zero again.
  Nanos TimeUntilAvailable(bool is_report) const;

 private:
  // The bytes sent in one hour count against the budget until a day after the last of them.
  struct Hour {
    Nanos last = 0;
    uint64_t bytes = 0;
    JB_WIRE_FIELDS(last, bytes)
  };
  struct State {
    PersistentClock clock;
    std::vector<Hour> hours;
    JB_WIRE_FIELDS(clock, hours)
  };

  uint64_t Share(bool is_report) const { return daily_bytes_ - (is_report ? 0 : daily_bytes_ / 5); }
  uint64_t Spent() const;

  uint64_t daily_bytes_;
  State state_;
};

}  // namespace jankbox::uploader
