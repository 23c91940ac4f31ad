#pragma once

#include "backend/api/router.h"

namespace jankbox::backend {

// POST /api/v1/checkin: takes a device's health and usage, and answers with its settings.
Routes CheckinRoutes();

}  // namespace jankbox::backend
