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
// The "code" of the server's refusal to a revoked device.
inline constexpr const char* kRevokedCode = "device_revoked";

// Without the lineage and the periods.
JsonValue HealthAsJson(const Health& health);
// Cuts text to the lengths that ParseCheckin takes.
std::string EncodeCheckin(const Health& health);
// Its errors are usage errors, which name the member.
Result<Health> ParseCheckin(std::string_view text);

JsonValue ReplyAsJson(const CheckinReply& reply);
Result<CheckinReply> ParseReply(std::string_view text);

}  // namespace jankbox::protocol
