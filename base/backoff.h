#pragma once

#include <algorithm>

#include "base/clock.h"

namespace jankbox {

// The wait after `failures` failures in a row: about a second, doubling up to `limit`. `jitter`, in
// [0, 1), spreads it over its upper half, so that a fleet does not come back all at once.
inline Nanos BackoffDelay(int failures, Nanos limit, double jitter) {
  const Nanos ceiling = std::min(limit, kSecond << std::clamp(failures - 1, 0, 20));
  return static_cast<Nanos>(static_cast<double>(ceiling) * (1 + jitter) / 2);
}

}  // namespace jankbox
