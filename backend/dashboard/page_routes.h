// Serves the dashboard's pages, scripts and style sheets. They hold no data, so they are open to anyone.
#pragma once

#include "backend/api/router.h"

namespace jankbox::backend {

Routes PageRoutes();

}  // namespace jankbox::backend
