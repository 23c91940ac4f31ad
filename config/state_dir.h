// The layout of agent.state_dir, and the consent file in it.
#pragma once

#include <string>

#include "base/result.h"

namespace jankbox::config {

inline constexpr const char* kSystemStateDir = "/var/lib/jankbox";

// This folder holds the spool and the device's token, and belongs to agent.helper_user. The rest of the state
// folder belongs to the agent.
inline std::string UploaderDir(const std::string& state_dir) { return state_dir + "/uploader"; }

// The last answer given to `jankbox consent`. Either answer overrides privacy.consent.
enum class Consent { kUnanswered, kGiven, kRevoked };
Result<Consent> ReadConsent(const std::string& state_dir);
Status WriteConsent(const std::string& state_dir, Consent consent);

}  // namespace jankbox::config
