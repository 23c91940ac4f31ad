#pragma once

#include "backend/api/services.h"
#include "backend/catalog/tables/uploads.h"
#include "backend/http/http.h"

namespace jankbox::backend {

// Answers a tus PATCH of `upload`, which the caller has found to be the requester's own. The body becomes one
// chunk. What arrived of a broken body is kept, unless the request had a checksum.
Result<Answer> BeginPatch(const Services& services, const Upload& upload, const Request& request);

}  // namespace jankbox::backend
