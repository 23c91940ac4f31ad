// Describes logs and their events, as JSON or as text that is safe to print on a terminal.
#pragma once

#include <string>
#include <string_view>

#include "replay/log/log.h"

namespace jankbox::replay {

// Such as: open("/etc/hosts", 0)
std::string DescribeCall(std::string_view operation, std::string_view arguments);
// The call, and then its result.
std::string DescribeEvent(const Event& event);
// Such as "exit status 3" or "signal 11 (Segmentation fault)".
std::string DescribeEnding(events::ReplayEnding ending);

std::string SummaryText(const Log& log);
std::string SummaryJson(const Log& log);
// Each returns one line, with its newline.
std::string EventText(const Event& event);
std::string EventJson(const Event& event);

}  // namespace jankbox::replay
