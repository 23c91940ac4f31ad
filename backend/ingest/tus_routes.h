// The server's side of tus 1.0, with the creation, checksum, expiration and termination extensions.
#pragma once

#include "backend/api/router.h"

namespace jankbox::backend {

// Another device's upload looks like one that does not exist.
Routes TusRoutes();

}  // namespace jankbox::backend
