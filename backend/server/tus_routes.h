// The server's side of tus 1.0, with the creation, checksum, expiration and termination extensions.
#pragma once

#include <string>
#include <string_view>

#include "backend/server/http.h"
#include "backend/server/services.h"

namespace jankbox::backend {

// `upload_id` is empty for the endpoint itself. Another device's upload looks like one that does not exist.
Answer AnswerTus(const Services& services, const std::string& device, const std::string& upload_id,
                 const Request& request);

}  // namespace jankbox::backend
