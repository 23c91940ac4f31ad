// A check-in and its reply as they cross the network; docs/reference/check-ins.md has the format. The parsers
// take any bytes. They skip members that they do not know, and leave missing ones at their defaults.
#pragma once

#include <string>
#include <string_view>

#include "base/json/json.h"
#include "base/result.h"
#include "base/units.h"
#include "protocol/health.h"

namespace jankbox::protocol {

inline constexpr size_t kMaxCheckinBytes = 256 * kKiB;
inline constexpr size_t kMaxCapturesInReply = 8;
inline constexpr size_t kMaxCheckinText = 255;
inline constexpr size_t kMaxCheckinSentence = 1024;
inline constexpr size_t kMaxCheckinCounters = 64;
// This is exact in JavaScript, and far from overflow when a fleet's counts are summed.
inline constexpr uint64_t kMaxCheckinCount = uint64_t{1} << 44;
// The "code" of the server's refusal to a revoked device.
inline constexpr const char* kRevokedCode = "device_revoked";

// Leaves out the lineage and the periods.
JsonValue HealthAsJson(const Health& health);
// Cuts text to the lengths that ParseCheckin takes.
std::string EncodeCheckin(const Health& health);
// Errors are usage errors, and name the member at fault.
Result<Health> ParseCheckin(std::string_view text);

JsonValue ReplyAsJson(const CheckinReply& reply);
Result<CheckinReply> ParseReply(std::string_view text);

}  // namespace jankbox::protocol
