// Every way in which a stored bundle goes. The catalog forgets an object before the store does, so a crash
// leaves only orphans. Several processes may run these at once. Each removal is counted, by reason.
#pragma once

#include <string>

#include "backend/api/services.h"
#include "backend/catalog/tables/audit.h"
#include "backend/catalog/tables/retention.h"

namespace jankbox::backend {

// Removes the oldest bundles until the policy holds, takes replay logs out of those past the payload age,
// and sweeps orphans that are a day old, which lists the whole store. Receipts stay, so no device sends those
// bundles again.
Status ApplyRetention(const Services& services, bool with_sweep = true);

// Erases the device and all that it sent. Fails with kUnknownId for an unknown device.
Result<Volume> DeleteDevice(const Services& services, const Actor& actor, const std::string& device);

}  // namespace jankbox::backend
