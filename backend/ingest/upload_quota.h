// Bounds what one device's unfinished uploads can take of the catalog and the store.
#pragma once

#include "backend/api/services.h"
#include "backend/catalog/tables/uploads.h"

namespace jankbox::backend {

// Adds the upload, unless its device has too many open. One that the device has plainly given up makes room,
// so that lost replies cannot lock a device out until they expire.
Result<bool> AddUploadWithinQuota(const Services& services, const Upload& upload);

Result<bool> HasRoomForChunk(const Services& services, const Upload& upload);

}  // namespace jankbox::backend
