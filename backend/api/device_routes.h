#pragma once

#include "backend/api/router.h"

namespace jankbox::backend {

// The health check, enrolment and receipts.
Routes DeviceRoutes();

}  // namespace jankbox::backend
