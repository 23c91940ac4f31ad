// Tells the server the agent's health, and fetches what the server wants of the device.
#pragma once

#include <optional>

#include "base/result.h"
#include "protocol/health.h"
#include "uploader/sync/device_session.h"

namespace jankbox::uploader {

// Returns the health that the agent passed to this helper, if it passed any.
std::optional<protocol::Health> ReadAgentHealth();

// The outer error means that the server was not reached, or does not accept the device. The inner one is
// about this check-in alone. Both are classified as in failure.h.
Result<Result<protocol::CheckinReply>> CheckIn(DeviceSession& session, protocol::Health health);

}  // namespace jankbox::uploader
