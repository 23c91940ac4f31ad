// What `jankbox doctor` checks of delivery: the spool, the server, its certificate, the token and the clock.
// It neither enrols nor checks in.
#pragma once

#include <optional>

#include "client/doctor/finding.h"
#include "config/settings.h"
#include "protocol/agent_messages.h"

namespace jankbox::client {

Findings CheckUploads(const config::Settings& settings, const std::optional<protocol::AgentStatus>& agent);

}  // namespace jankbox::client
