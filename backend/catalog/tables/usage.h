// How long each device has recorded, and what it saw meanwhile: the denominators of a fleet's rates.
#pragma once

#include <string>

#include "backend/catalog/catalog.h"
#include "protocol/health.h"

namespace jankbox::backend {

extern const char* const kUsageTables;

// Keeps the highest totals that have been reported for the period, so a repeated or late check-in adds
// nothing. A period keeps the day, build, model and thresholds that it first came with. Stores nothing and
// returns false if the device has too many periods on that day, or the period has too many apps.
Result<bool> RecordUsage(Catalog& catalog, const std::string& device, const protocol::UsagePeriod& period);

}  // namespace jankbox::backend
