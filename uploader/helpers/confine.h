// Drops a helper process's privileges.
#pragma once

#include <string>

#include "base/result.h"

namespace jankbox::uploader {

// Permanently gives up what a helper inherits from the agent and does not need: core dumps, priority, the
// agent's user if `helper_user` is not empty, every capability, and the means to gain any. Call it before any
// thread starts. After a failure the process must do no work.
Status Confine(const std::string& helper_user);

}  // namespace jankbox::uploader
