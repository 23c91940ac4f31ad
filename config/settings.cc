#include "config/settings.h"

#include <unistd.h>

#include <cstdlib>

#include "base/socket_path.h"
#include "base/system.h"
#include "config/state_dir.h"

namespace jankbox::config {
namespace {

std::string DefaultStateDir() {
  if (IsAndroid()) return std::string(kAndroidFolder) + "/state";
  if (geteuid() != 0) {
    if (const char* state = getenv("XDG_STATE_HOME"); state != nullptr && state[0] == '/') {
      return std::string(state) + "/jankbox";
    }
    if (const char* home = getenv("HOME"); home != nullptr && home[0] == '/') {
      return std::string(home) + "/.local/state/jankbox";
    }
  }
  return kSystemStateDir;
}

}  // namespace

Settings DefaultSettings() {
  Settings settings;
  settings.agent.socket = DefaultAgentSocket();
  settings.agent.state_dir = DefaultStateDir();
  // The agent and every app map twice this, and an app keeps its mapping of the last pool too.
  if (sizeof(void*) < 8) settings.pool.max_size = 64 * kMiB;
  return settings;
}

}  // namespace jankbox::config
