#pragma once

#include "base/result.h"

namespace jankbox::uploader {

// The whole of `jankbox pack`: turns the agent's frozen window into a bundle in memory, and stages it.
// It finishes even if the agent goes meanwhile, since it may hold the only copy.
Status RunPackHelper();

}  // namespace jankbox::uploader
