// How much more often something happens in one cohort of devices than in another.
// docs/reference/fleet-analysis.md gives the method.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace jankbox::fleet {

struct DeviceCount {
  size_t device = 0;  // An index into the cohort's hours.
  double count = 0;
};

struct Rate {
  double count = 0;
  double hours = 0;
  // `dispersion` is the variance relative to that of independent events. `degrees_of_freedom` says how well
  // it is estimated.
  double dispersion = 1;
  double degrees_of_freedom = 1;

  double PerHour() const { return hours > 0 ? count / hours : 0; }
};

class Exposure {
 public:
  // Each device's hours, all above zero.
  explicit Exposure(std::span<const double> hours);

  // A device is listed at most once, and one that is not listed has a count of zero.
  Rate RateOf(std::span<const DeviceCount> counts) const;

 private:
  double hours_ = 0;
  std::vector<double> log_hours_without_;  // The log of the share of hours that is left without each device.
};

struct Interval {
  double low = 0;
  double high = 0;  // May be infinite.
};

// Returns a confidence interval for the candidate's rate divided by the baseline's. It misses the true ratio
// with a chance of at most `alpha`.
Interval RatioInterval(const Rate& baseline, const Rate& candidate, double alpha);

}  // namespace jankbox::fleet
