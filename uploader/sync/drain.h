// Works through the spool's pending bundles, within the daily budget and the bandwidth cap.
#pragma once

#include <string>

#include "base/result.h"
#include "config/settings.h"
#include "uploader/spool/spool.h"
#include "uploader/sync/device_session.h"

namespace jankbox::uploader {

// Every bundle is uploaded, dropped as damaged, set aside or held by the budget, or else its failure ends
// the run. `trouble` gets the last reason for which one was not uploaded. Past `until`, a run that has sent
// something stops at the next piece, and leaves the rest to the next run. The caller holds sync.lock.
Status DrainSpool(Spool& spool, DeviceSession& session, const config::Settings::Upload& settings, Nanos until,
                  std::string& trouble);

}  // namespace jankbox::uploader
