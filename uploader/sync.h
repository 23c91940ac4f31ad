#pragma once

#include "base/result.h"

namespace jankbox::uploader {

// The whole of `jankbox sync`: delivers pending bundles until none is left or an attempt fails. It never
// waits to try again, which is the agent's job, and makes no request when nothing is pending.
Status RunSyncHelper();

}  // namespace jankbox::uploader
