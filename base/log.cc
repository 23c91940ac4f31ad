#include "base/log.h"

#include <cerrno>

#include "base/files.h"
#include "base/text.h"

namespace jankbox {
namespace {

std::function<void(std::string)>& LogSink() {
  static std::function<void(std::string)> sink;
  return sink;
}

}  // namespace

void LogLine(std::string_view message) {
  std::string line = Format("{}: {}\n", program_invocation_short_name, Printable(message));
  if (LogSink()) {
    LogSink()(std::move(line));
  } else {
    (void)WriteAll(STDERR_FILENO, line);  // There is nowhere left to report a failure.
  }
}

void SetLogSink(std::function<void(std::string line)> sink) { LogSink() = std::move(sink); }

}  // namespace jankbox
