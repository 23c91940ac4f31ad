// Parses and formats sizes and durations with units.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/result.h"

namespace jankbox {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;

// "16MiB", "1.5 GB", "250ms", "2 min". Only zero may go without a unit. Letter case is ignored.
Result<uint64_t> ParseSize(std::string_view text);
Result<Nanos> ParseDuration(std::string_view text);

// Both round to about three digits, such as "16 MiB" and "1.25 s".
std::string FormatSize(uint64_t bytes);
std::string FormatDuration(Nanos duration);

}  // namespace jankbox
