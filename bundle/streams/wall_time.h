// Formats wall-clock times as a bundle's cells hold them.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace jankbox::bundle {

// Writes nanoseconds since 1970 as "YYYY-MM-DD HH:MM:SS.ffffff", in UTC. It does the calendar's
// arithmetic only when the second changes.
class WallTimeFormatter {
 public:
  std::string_view Text(Nanos wall);  // Valid until the next call.

 private:
  int64_t second_ = std::numeric_limits<int64_t>::min();
  std::string text_;
};

inline std::string FormatWallTime(Nanos wall) { return std::string(WallTimeFormatter().Text(wall)); }

}  // namespace jankbox::bundle
