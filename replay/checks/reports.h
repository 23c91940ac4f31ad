// Parses the reports of sanitizers and of memcheck. Both parsers accept any bytes, even a report that was cut
// off, and keep a bounded part.
#pragma once

#include <string_view>
#include <vector>

#include "replay/checks/finding.h"

namespace jankbox::replay {

inline constexpr size_t kMaxFindings = 64;
inline constexpr size_t kMaxStacks = 6;
inline constexpr size_t kMaxStackFrames = 32;
inline constexpr size_t kMaxReportLine = 1024;

// How the sanitizers must be told to print a frame: the mark, its offset, and its module's whole path.
inline constexpr std::string_view kSanitizerFrameMark = "#frame";
inline constexpr std::string_view kSanitizerFrameFormat = "#frame %o %m";

// The frames of these findings have only a module and an offset.
std::vector<Finding> ReadSanitizerReports(std::string_view text);
std::vector<Finding> ReadMemcheckXml(std::string_view xml);

}  // namespace jankbox::replay
