// The dashboard, and the part of the API that it reads. docs/reference/api.md describes every route.
#pragma once

#include "backend/api/router.h"
#include "backend/fleet/analyzer_process.h"

namespace jankbox::backend {

// Pages, scripts and the style. They hold no data, so they are open to anyone.
Routes PageRoutes();
Routes SessionRoutes();
// These need Services::fleet.
Routes FleetRoutes();
Routes HealthRoutes();
// One bundle, and its views, which are made within the analyzer's limits.
Routes BundleRoutes(const Analyzer& analyzer);

}  // namespace jankbox::backend
