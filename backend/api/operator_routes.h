#pragma once

#include "backend/api/router.h"

namespace jankbox::backend {

// Devices, their labels and revocation, and the audit log.
Routes OperatorRoutes();

}  // namespace jankbox::backend
