// Time in nanoseconds, the system's clocks, and delays for timeouts and retries.
#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <limits>

namespace jankbox {

// A duration, or a moment on CLOCK_MONOTONIC unless its name says otherwise.
using Nanos = int64_t;

inline constexpr Nanos kMicrosecond = 1000;
inline constexpr Nanos kMillisecond = 1000 * kMicrosecond;
inline constexpr Nanos kSecond = 1000 * kMillisecond;
inline constexpr Nanos kMinute = 60 * kSecond;
inline constexpr Nanos kHour = 60 * kMinute;
inline constexpr Nanos kDay = 24 * kHour;
// Later than any real moment, and small enough that a few of them add up without overflow.
inline constexpr Nanos kNever = std::numeric_limits<Nanos>::max() / 8;

inline Nanos ReadClock(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return Nanos{now.tv_sec} * kSecond + now.tv_nsec;
}

inline Nanos MonoNow() { return ReadClock(CLOCK_MONOTONIC); }  // Stands still during suspend.
inline Nanos BootNow() { return ReadClock(CLOCK_BOOTTIME); }   // Runs on during suspend.
inline Nanos WallNow() { return ReadClock(CLOCK_REALTIME); }   // May step either way.

// The timeout for poll() that ends no sooner than `deadline`.
inline int MillisecondsUntil(Nanos deadline) {
  const Nanos left = deadline - MonoNow();
  if (left <= 0) return 0;
  return static_cast<int>(((left < kHour ? left : kHour) + kMillisecond - 1) / kMillisecond);
}

// The wait after `failures` failures in a row: about a second, doubling up to `limit`. `jitter`, in
// [0, 1), spreads it over its upper half, so that a fleet does not come back all at once.
inline Nanos BackoffDelay(int failures, Nanos limit, double jitter) {
  const Nanos ceiling = std::min(limit, kSecond << std::clamp(failures - 1, 0, 20));
  return static_cast<Nanos>(static_cast<double>(ceiling) * (1 + jitter) / 2);
}

}  // namespace jankbox
