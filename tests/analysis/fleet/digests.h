// Synthetic digests, for tests that need no bundle.
#pragma once

#include <gmock/gmock.h>

#include "analysis/fleet/index.h"
#include "tests/support/results.h"

namespace jankbox::fleet {

inline constexpr Nanos kMarchFirst = 1'740'787'200 * kSecond;

inline Digest DigestWith(const std::string& site, std::vector<Nanos> durations, Nanos time = kMarchFirst,
                         const std::string& build = "1.0") {
  const analysis::GroupName name = {"player", site, "own_cpu", "self"};
  return {.id = Format("{:032x}", time),
          .build = build,
          .model = "phone",
          .thresholds = "jank=100ms",
          .time = time,
          .groups = {{name.Key(), name, std::move(durations)}}};
}

}  // namespace jankbox::fleet
