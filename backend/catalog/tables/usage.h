// How long each device has recorded, and what it saw meanwhile: the denominators of a fleet's rates.
#pragma once

#include <string>

#include "backend/catalog/catalog.h"
#include "protocol/health.h"

namespace jankbox::backend {

extern const char* const kUsageTables;

// Keeps the highest totals that it has been given for the period, so a repeat or a straggler adds nothing.
// A period keeps the day, build, model and thresholds that it first came with. False, and nothing is kept,
// when the device has too many periods on that day or the period too many apps.
Result<bool> RecordUsage(Catalog& catalog, const std::string& device, const protocol::UsagePeriod& period);

}  // namespace jankbox::backend
