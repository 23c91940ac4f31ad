#pragma once

#include "analysis/fleet/index.h"
#include "backend/catalog/catalog.h"

namespace jankbox::backend {

// Adds what the check-ins of the filter's devices say: hours, captures and suppressed triggers.
Status AddUsage(Catalog& catalog, const fleet::Filter& filter, fleet::Cohort& cohort);

}  // namespace jankbox::backend
