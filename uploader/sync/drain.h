// Uploads the spool's pending bundles, within the daily budget and the bandwidth cap.
#pragma once

#include <string>

#include "base/result.h"
#include "config/settings.h"
#include "uploader/spool/spool.h"
#include "uploader/sync/device_session.h"

namespace jankbox::uploader {

// Each bundle is uploaded, dropped as damaged, set aside or held by the budget; any other failure ends the
// run. `problem` receives the last reason why a bundle was not uploaded. After `until`, a run that has sent
// something stops at the next piece and leaves the rest to the next run. The caller must hold sync.lock.
Status DrainSpool(Spool& spool, DeviceSession& session, const config::Settings::Upload& settings, Nanos until,
                  std::string& problem);

}  // namespace jankbox::uploader
