// How long each device has recorded, and what it saw meanwhile: the denominators of a fleet's rates.
#pragma once

#include <string>

#include "backend/catalog/catalog.h"
#include "protocol/health.h"

namespace jankbox::backend {

extern const char* const kUsageTables;
extern const char* const kUsageTablesVersion2;

// Keeps the highest totals that have been reported for the period, so a repeated or late check-in adds
// nothing. A period keeps the day, build, model and thresholds that it first came with. Stores nothing and
// returns false if the device has too many periods on that day, or the period has too many apps.
Result<bool> RecordUsage(Catalog& catalog, const std::string& device, const protocol::UsagePeriod& period);

// Returns the first day, since 1970, of which retention has removed no usage. It is zero until some is
// removed.
Result<int64_t> FirstDayOfUsage(Catalog& catalog);
// Call this before the usage of earlier days is removed. The day never moves back.
Status RaiseFirstDayOfUsage(Catalog& catalog, int64_t day);

}  // namespace jankbox::backend
