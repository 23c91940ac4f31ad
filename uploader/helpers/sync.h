// The `jankbox sync` helper, which talks to the server on the agent's behalf.
#pragma once

#include "base/result.h"

namespace jankbox::uploader {

// Checks in, if the agent passed its health, and then delivers pending bundles until none is left, an attempt
// fails or the next check-in is due. It never waits to retry, because the agent schedules retries.
Status RunSyncHelper();

}  // namespace jankbox::uploader
