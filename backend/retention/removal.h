// Every way in which a stored bundle is removed. A row is deleted from the catalog before its object is
// removed from the store, so a crash leaves only orphans. Several processes may run these functions at once.
// Each removal is counted, by reason.
#pragma once

#include <string>

#include "backend/api/services.h"
#include "backend/catalog/tables/audit.h"
#include "backend/catalog/tables/retention.h"

namespace jankbox::backend {

// Removes the oldest bundles until the policy holds, and strips the replay logs from bundles past the payload
// age. With `with_sweep` it also removes old history, and orphans that are a day old, which lists the whole
// store. Receipts stay as history, so no device sends the removed bundles again.
Status ApplyRetention(const Services& services, bool with_sweep = true);

// Erases the device and all that it sent. Fails with kUnknownId for an unknown device.
Result<Volume> DeleteDevice(const Services& services, const Actor& actor, const std::string& device);

}  // namespace jankbox::backend
