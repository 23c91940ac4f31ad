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

// Sends finished lines to `sink` instead of stderr. An empty `sink` restores stderr. Call this only while no
// other thread logs.
void SetLogSink(std::function<void(std::string line)> sink);

}  // namespace jankbox
