// The `jankbox pack` helper, which turns the agent's frozen window into a bundle in memory and stages it.
#pragma once

#include "base/result.h"

namespace jankbox::uploader {

// Runs to the end even if the agent exits meanwhile, because the helper may hold the window's only copy.
Status RunPackHelper();

}  // namespace jankbox::uploader
