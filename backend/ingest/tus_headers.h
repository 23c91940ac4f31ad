// The syntax of tus 1.0's headers.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "backend/http/http.h"
#include "base/result.h"

namespace jankbox::backend {

inline constexpr const char* kTusVersion = "1.0.0";

// Upload-Metadata, with its values decoded.
Result<std::map<std::string, std::string>> ParseTusMetadata(std::string_view header);
// Adds Tus-Resumable.
Response TusResponse(Response response);

}  // namespace jankbox::backend
