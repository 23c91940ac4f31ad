#pragma once

#include "backend/catalog/tables/bundles.h"
#include "backend/objects/store.h"

namespace jankbox::backend {

// What the copy gives as the reason why its replay events are a trace only.
inline constexpr const char* kPayloadsRemoved = "the server's retention removed the log";

// Stores a copy of the bundle that lacks its replay log, and returns `bundle` with the copy's key, hash and
// size. IsMissingOrDamaged holds for the error when the original is missing or damaged.
Result<StoredBundle> StoreWithoutPayloads(Store& store, StoredBundle bundle);

}  // namespace jankbox::backend
