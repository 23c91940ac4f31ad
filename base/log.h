// One-line messages on stderr, as "PROGRAM: message". Safe from any thread.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/format.h"

namespace jankbox {

void LogLine(std::string_view message);

template <class... Args>
void Log(fmt::format_string<Args...> format, Args&&... args) {
  LogLine(Format(format, std::forward<Args>(args)...));
}

// Hands finished lines to `sink` in place of stderr; an empty one restores stderr. Call it while no
// other thread logs.
void SetLogSink(std::function<void(std::string line)> sink);

}  // namespace jankbox
