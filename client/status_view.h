// Formats the agent's status for `jankbox status`.
#pragma once

#include <string>

#include "protocol/agent_messages.h"

namespace jankbox::client {

std::string StatusAsText(const protocol::AgentStatus& status);
std::string StatusAsJson(const protocol::AgentStatus& status);

}  // namespace jankbox::client
