#pragma once

#include "backend/api/router.h"

namespace jankbox::backend {

Routes MetricsRoutes();

// Has each scrape look up the sizes of the process and the catalog. The catalog must outlive the scrapes.
void CollectServerGauges(const Services& services);

}  // namespace jankbox::backend
