// What lives where in agent.state_dir.
#pragma once

#include <string>

#include "base/result.h"

namespace jankbox::config {

// The spool and the device's token. It belongs to agent.helper_user; all else belongs to the agent.
inline std::string UploaderDir(const std::string& state_dir) { return state_dir + "/uploader"; }

// What `jankbox consent` last said. Either answer overrides privacy.consent.
enum class Consent { kUnanswered, kGiven, kRevoked };
Result<Consent> ReadConsent(const std::string& state_dir);
Status WriteConsent(const std::string& state_dir, Consent consent);

}  // namespace jankbox::config
