// The server's side of tus 1.0, the protocol for resumable uploads, with the creation, checksum, expiration
// and termination extensions.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "backend/api/router.h"

namespace jankbox::backend {

// To a device, another device's upload looks like one that does not exist.
Routes TusRoutes();

// Parses the Upload-Metadata header, and decodes its values.
Result<std::map<std::string, std::string>> ParseTusMetadata(std::string_view header);

}  // namespace jankbox::backend
