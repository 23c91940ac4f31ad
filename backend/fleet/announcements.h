// What the webhook is told. Each finding is queued once, in the transaction that records it.
#pragma once

#include "backend/catalog/tables/bundles.h"
#include "backend/fleet/queries.h"

namespace jankbox::backend {

inline constexpr const char* kWebhookJob = "webhook";

// Groups are remembered even without `announce`, so that a webhook that is added later gets only news.
Status RecordGroups(Catalog& catalog, const StoredBundle& bundle, const fleet::Digest& digest, bool announce);

// Compares each model's newest build with the one before it.
Status AnnounceRegressions(Catalog& catalog, FleetQueries& queries);

}  // namespace jankbox::backend
