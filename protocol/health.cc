#include "protocol/health.h"

#include "base/format.h"
#include "base/text.h"

namespace jankbox::protocol {
namespace {

std::string ExactDuration(Nanos time) {
  if (time % kSecond == 0) return Format("{}s", time / kSecond);
  if (time % kMillisecond == 0) return Format("{}ms", time / kMillisecond);
  return time % kMicrosecond == 0 ? Format("{}us", time / kMicrosecond) : Format("{}ns", time);
}

}  // namespace

std::string ThresholdsText(const Thresholds& thresholds) {
  std::vector<std::string> parts;
  for (const auto& [kind, time] : thresholds)
    parts.push_back(Format("{}={}", kind, time ? ExactDuration(*time) : "off"));
  return Join(parts, " ");
}

}  // namespace jankbox::protocol
