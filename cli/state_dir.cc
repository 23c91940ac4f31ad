#include "cli/state_dir.h"

namespace jankbox::cli {

std::string StateDir(const config::Settings& settings) { return settings.agent.state_dir; }

}  // namespace jankbox::cli
