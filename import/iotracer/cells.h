// Parses the values in a CSV's cells. Each function takes any bytes, and returns nothing for a spelling that
// is ambiguous.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/clock.h"

namespace jankbox::importer {

// Returns whether the cell is empty, or holds a word such as "NA" or "null".
bool IsAbsent(std::string_view cell);

// "1,000" and "1.000" are a thousand only if that is the file's `group_mark`, which is zero if it is not
// known. Digits may be grouped, and a fraction must be zero. "1.23457E+14" has lost digits, and is refused.
std::optional<uint64_t> ReadWhole(std::string_view cell, char group_mark);
// A number that is not negative, times ten to the power of `decimals`, and rounded.
std::optional<uint64_t> ReadScaled(std::string_view cell, int decimals, char group_mark);

struct DateTime {
  Nanos wall = 0;  // Since 1970. With no zone, as if it were in UTC.
  bool has_zone = false;
};
// "2026-02-08 23:23:45.123456", or ISO 8601. The seconds are needed. The date may also be "8.2.2026",
// "8 Feb 2026" or "2/13/2026", but not "2/8/2026".
std::optional<DateTime> ReadDateTime(std::string_view cell);

// "MAJOR:MINOR", or a disk's number, which becomes the minor number.
std::optional<uint32_t> ReadDeviceCell(std::string_view cell);

}  // namespace jankbox::importer
