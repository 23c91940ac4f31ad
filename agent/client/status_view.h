#pragma once

#include <string>

#include "events/agent_protocol.h"

namespace jankbox::agent {

std::string StatusAsText(const events::AgentStatus& status);
std::string StatusAsJson(const events::AgentStatus& status);

}  // namespace jankbox::agent
