// Which groups and apps got worse from one cohort of devices to another. docs/reference/fleet-analysis.md
// gives the rules.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/fleet/origin.h"
#include "analysis/fleet/rate_ratio.h"

namespace jankbox::fleet {

// What one device did under one set of thresholds.
struct DeviceRecord {
  // From its check-ins.
  double hours = 0;
  uint64_t captures = 0;
  uint64_t all_suppressed = 0;                 // Also those of apps that are not compared.
  std::map<std::string, uint64_t> suppressed;  // By app; "" is for triggers with no app.
  // From its analyzed bundles.
  uint64_t bundles = 0;
  std::vector<std::pair<const GroupLabel*, uint64_t>> glitches;  // A group may be repeated.
};

struct Cohort {
  std::string name;
  // By thresholds, then by device.
  std::map<std::string, std::map<std::string, DeviceRecord>> records;
};

enum class Change : uint8_t { kNew, kWorse, kBetter, kGone, kUnchanged };
enum class Outcome : uint8_t { kRegression, kNoRegression, kTooLittleData };

// As in the JSON, such as "too_little_data".
std::string_view NameOf(Change change);
std::string_view NameOf(Outcome outcome);

struct Incidence {
  uint64_t devices = 0;  // Those that had it.
  uint64_t glitches = 0;
  uint64_t suppressed = 0;  // Only for an app.
  double per_hour = 0;
};

struct Difference {
  std::string key;           // Empty for an app.
  analysis::GroupName name;  // For an app, only `app`.
  Change change = Change::kUnchanged;
  Incidence baseline;
  Incidence candidate;
  Interval ratio;

  bool IsRegression() const { return change == Change::kNew || change == Change::kWorse; }
};

struct CohortSummary {
  std::string name;
  uint64_t devices = 0;
  double hours = 0;
  uint64_t bundles = 0;
  uint64_t captures = 0;  // More than `bundles` if some were deleted, or are not here or analyzed yet.
  uint64_t other_thresholds = 0;  // Devices left out, as the next are.
  uint64_t no_hours = 0;          // They sent bundles, and no check-in.
};

struct Comparison {
  Outcome outcome = Outcome::kTooLittleData;
  std::string summary;  // One sentence.
  std::string thresholds;
  CohortSummary baseline;
  CohortSummary candidate;
  uint64_t too_rare = 0;           // Groups and apps on too few devices to test.
  std::vector<Difference> groups;  // Regressions first, as in the next.
  std::vector<Difference> apps;
};

// That a comparison of cohorts that are alike flags anything.
inline constexpr double kFalseAlarmChance = 0.05;

Comparison Compare(const Cohort& baseline, const Cohort& candidate,
                   double false_alarm_chance = kFalseAlarmChance);

}  // namespace jankbox::fleet
