// What `jankbox doctor` checks of recording: the agent, its settings, tracefs, permissions and consent.
#pragma once

#include <optional>

#include "client/doctor/finding.h"
#include "config/settings.h"
#include "protocol/agent_messages.h"

namespace jankbox::client {

struct Checkup {
  config::Settings settings;  // The running agent's, or else those that were given.
  std::optional<protocol::AgentStatus> status;
  Findings findings;
};

Checkup CheckAgent(const config::Settings& given);

}  // namespace jankbox::client
