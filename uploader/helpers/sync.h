#pragma once

#include "base/result.h"

namespace jankbox::uploader {

// The whole of `jankbox sync`: checks in, if it is given the agent's health, and then delivers pending
// bundles until none is left, an attempt fails or the next check-in is due. It never waits to try again,
// which is the agent's job.
Status RunSyncHelper();

}  // namespace jankbox::uploader
