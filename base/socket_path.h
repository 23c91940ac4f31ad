// The path of the agent's socket, on which the agent, the CLI and the SDK must agree.
#pragma once

#include <string>
#include <vector>

namespace jankbox {

inline constexpr const char* kSystemAgentSocket = "/run/jankbox/agent.sock";

// Returns the system-wide socket for root, and a per-user socket for anyone else.
std::string DefaultAgentSocket();
// Returns the paths that a client tries when none is configured: the default, then the system-wide one.
std::vector<std::string> AgentSocketsToTry();
// Returns $JANKBOX_SOCKET, or an empty string.
std::string AgentSocketFromEnvironment();

}  // namespace jankbox
