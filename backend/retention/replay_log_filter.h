// Rewrites a stored bundle without its replay log, which is raw user data and is kept for a shorter time.
#pragma once

#include "backend/catalog/tables/bundles.h"
#include "backend/objects/store.h"

namespace jankbox::backend {

// The copy's manifest gives this as the reason why it has replay events but no log.
inline constexpr const char* kPayloadsRemoved = "the server's retention removed the log";

// Stores a copy of the bundle that lacks its replay log, and returns `bundle` with the copy's key, hash and
// size. The error satisfies IsMissingOrDamaged only if the original is missing or damaged.
Result<StoredBundle> StoreWithoutPayloads(Store& store, StoredBundle bundle);

}  // namespace jankbox::backend
