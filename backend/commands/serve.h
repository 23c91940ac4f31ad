// The route table of `jankbox-server serve`.
#pragma once

#include "backend/api/router.h"
#include "backend/fleet/analyzer_process.h"
#include "backend/replay/dual_routes.h"

namespace jankbox::backend {

Routes AllRoutes(const Analyzer& analyzer = {}, const DualRunOptions& dual = {});

}  // namespace jankbox::backend
