// Removes the old rows that no bundle's removal takes with it, so that no table of the catalog only grows. A
// table that gains rows over time needs a rule in history.cc. Several processes may run this at once.
#pragma once

#include "backend/catalog/tables/retention.h"

namespace jankbox::backend {

// Counts what it removes, under a reason for each table.
Status RemoveOldHistory(Catalog& catalog, const RetentionPolicy& policy, Nanos now);

// Returns how many rows RemoveOldHistory would remove first. Their removal may free further rows.
Result<int64_t> CountOldHistory(Catalog& catalog, const RetentionPolicy& policy, Nanos now);

}  // namespace jankbox::backend
