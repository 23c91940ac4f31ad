#include "base/socket_path.h"

#include <unistd.h>

#include <cstdlib>

#include "base/system.h"

namespace jankbox {

std::string DefaultAgentSocket() {
  if (IsAndroid()) return std::string(kAndroidFolder) + "/agent.sock";
  if (geteuid() == 0) return kSystemAgentSocket;
  if (const char* runtime = secure_getenv("XDG_RUNTIME_DIR"); runtime != nullptr && runtime[0] == '/') {
    return std::string(runtime) + "/jankbox/agent.sock";
  }
  // Avoid /tmp, where another user could listen in the agent's place.
  if (const char* home = secure_getenv("HOME"); home != nullptr && home[0] == '/') {
    return std::string(home) + "/.local/state/jankbox/agent.sock";
  }
  return kSystemAgentSocket;
}

std::vector<std::string> AgentSocketsToTry() {
  std::vector<std::string> paths = {DefaultAgentSocket()};
  if (paths[0] != kSystemAgentSocket) paths.emplace_back(kSystemAgentSocket);
  return paths;
}

std::string AgentSocketFromEnvironment() {
  const char* path = secure_getenv("JANKBOX_SOCKET");
  return path == nullptr ? "" : path;
}

}  // namespace jankbox
