#include "analysis/fleet/rate_ratio.h"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>
#include <cmath>
#include <limits>
#include <numeric>

namespace jankbox::fleet {
namespace {

namespace policies = boost::math::policies;
// An extreme input then gives a NaN or a bound of the range, and no exception.
using NoThrowPolicy =
    policies::policy<policies::promote_double<false>, policies::domain_error<policies::ignore_error>,
                     policies::overflow_error<policies::ignore_error>,
                     policies::evaluation_error<policies::ignore_error>>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kHalfEvent = 0.5;  // Keeps a log finite when one device has every event.
constexpr double kNearlyNormal = 1e5;

double Squared(double value) { return value * value; }

double BetaQuantile(double a, double b, double share) {
  return boost::math::ibeta_inv(a, b, share, NoThrowPolicy());
}

// Returns the square of the two-sided critical value of Student's t at level `alpha`.
double SquaredT(double degrees_of_freedom, double alpha) {
  const double x = BetaQuantile(degrees_of_freedom / 2, 0.5, alpha);
  return degrees_of_freedom * (1 - x) / x;
}

// The Welch-Satterthwaite approximation, for the sum of the two variances.
double JointDegreesOfFreedom(const Rate& a, const Rate& b) {
  if (a.count == 0 || b.count == 0) return (a.count > 0 ? a : b).degrees_of_freedom;
  const double of_a = a.dispersion / a.count, of_b = b.dispersion / b.count;
  return Squared(of_a + of_b) / (Squared(of_a) / a.degrees_of_freedom + Squared(of_b) / b.degrees_of_freedom);
}

// Clopper and Pearson's lower bound on the ratio of two Poisson means.
double LowestOdds(double count, double other_count, double tail) {
  constexpr double kNoEvidence = 0.01;
  if (count < kNoEvidence) return 0;
  const double share = BetaQuantile(count, other_count + 1, tail);
  return share > 0 && share < 1 ? share / (1 - share) : 0;
}

}  // namespace

Exposure::Exposure(std::span<const double> hours) : hours_(std::reduce(hours.begin(), hours.end())) {
  constexpr double kLeastShare = 1e-12;
  log_hours_without_.reserve(hours.size());
  for (const double own : hours)
    log_hours_without_.push_back(std::log(std::max(1 - own / hours_, kLeastShare)));
}

// A jackknife on the log of the rate. Where one device makes most of the count, leaving it out moves the log
// by as much as that device raised it, so no count of one device can ever look significant.
Rate Exposure::RateOf(std::span<const DeviceCount> counts) const {
  Rate rate{.hours = hours_};
  for (const DeviceCount& device : counts) rate.count += device.count;
  const auto devices = static_cast<double>(log_hours_without_.size());
  if (devices < 2) return rate;
  rate.degrees_of_freedom = devices - 1;
  if (rate.count == 0) return rate;

  std::vector<double> shifts = log_hours_without_;
  for (const DeviceCount& device : counts)
    shifts[device.device] -= std::log1p(-device.count / (rate.count + kHalfEvent));
  const double mean = std::reduce(shifts.begin(), shifts.end()) / devices;
  double squares = 0, fourth_powers = 0;
  for (const double shift : shifts) {
    squares += Squared(shift - mean);
    fourth_powers += Squared(Squared(shift - mean));
  }
  rate.dispersion = std::max(squares * (devices - 1) / devices * rate.count, 1.0);
  // A variance that rests on a few devices is itself uncertain, however many others there are.
  if (const double spread = fourth_powers - Squared(squares) / devices; spread > 0)
    rate.degrees_of_freedom = std::clamp(2 * Squared(squares) / spread, 1.0, devices - 1);
  return rate;
}

// Follows Korn and Graubard's method for clustered proportions: an exact interval, on counts that are shrunk
// to their effective number of independent events.
Interval RatioInterval(const Rate& baseline, const Rate& candidate, double alpha) {
  if (baseline.hours <= 0 || candidate.hours <= 0) return {0, kInfinity};
  const double freedom = std::min(JointDegreesOfFreedom(baseline, candidate), kNearlyNormal);
  const double t_correction = SquaredT(freedom, alpha) / SquaredT(kNearlyNormal, alpha);
  // A small cohort may by chance have none of the bursts that a large one shows, and then looks too steady.
  const double shrinkage = t_correction * std::max(baseline.dispersion, candidate.dispersion);
  const double before = baseline.count / shrinkage, after = candidate.count / shrinkage;
  const double scale = baseline.hours / candidate.hours;
  const double reverse_odds = LowestOdds(before, after, alpha / 2);
  return {scale * LowestOdds(after, before, alpha / 2), reverse_odds > 0 ? scale / reverse_odds : kInfinity};
}

}  // namespace jankbox::fleet
