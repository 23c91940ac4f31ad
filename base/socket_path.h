// Where the agent listens, as the agent, the CLI and the SDK must all agree.
#pragma once

#include <string>
#include <vector>

namespace jankbox {

inline constexpr const char* kSystemAgentSocket = "/run/jankbox/agent.sock";

// The system's socket for root, and one of the user's own for anyone else.
std::string DefaultAgentSocket();
// For a client that was given none: the default, and then the system's.
std::vector<std::string> AgentSocketsToTry();
// JANKBOX_SOCKET, or else empty.
std::string AgentSocketFromEnvironment();

}  // namespace jankbox
