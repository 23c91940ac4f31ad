#pragma once

#include "backend/server/http.h"
#include "backend/server/services.h"

namespace jankbox::backend {

// Every route of docs/server.md. The token is checked before the path, so that a stranger learns nothing
// but that the server is up.
Answer Route(const Services& services, const Request& request);

}  // namespace jankbox::backend
