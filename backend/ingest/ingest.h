// Stores an upload's chunks, turns them into a validated bundle, and expires uploads that never finish.
//
// Objects are written before the catalog refers to them, and removed after their rows are deleted. So a crash
// at any point leaves only unreferenced objects, which ExpireUploads finds. An error means that the catalog
// or the store failed.
#pragma once

#include <string>

#include "backend/api/services.h"
#include "backend/catalog/tables/uploads.h"
#include "base/result.h"

namespace jankbox::backend {

struct Ingested {
  enum class Outcome {
    kAccepted,
    kOffsetMoved,  // Another request got there first. Nothing changed.
    kDamaged,      // The chunks are not what the device declared. The upload is gone, and may be sent again.
    kRefused,      // The file is not a bundle, or its id is taken. The upload is gone.
  };
  Outcome outcome{};
  std::string reason;
};

// Adds the upload, or returns false if its device has too many unfinished ones. An upload that the device has
// clearly abandoned is removed to make room, so that lost replies cannot lock a device out until they expire.
Result<bool> AddUploadWithinQuota(const Services& services, const Upload& upload);

// Adds `size` bytes at upload.offset, and extends the upload's life to `expires`. The chunk that completes
// an upload is accepted only once the whole bundle is validated and durable.
Result<Ingested> IngestChunk(const Services& services, const Upload& upload, Store::Draft& bytes,
                             uint64_t size, Nanos expires);

Status DiscardUpload(const Services& services, const std::string& id);

// Deletes expired uploads, and removes every chunk and draft that no upload will use.
Status ExpireUploads(const Services& services);

std::string IdTakenReason(const std::string& bundle_id);

}  // namespace jankbox::backend
