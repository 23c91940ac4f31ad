// Tokens are 256 random bits, so a plain SHA-256 keeps them safe in the catalog, and a look-up by hash leaks
// nothing through its timing.
#pragma once

#include <optional>
#include <string>

#include "backend/server/http.h"
#include "backend/store/catalog.h"
#include "base/result.h"

namespace jankbox::backend {

struct IssuedToken {
  std::string holder;  // An id, which is no secret.
  std::string token;   // Nothing keeps it but the one to whom it is given.
};

Result<IssuedToken> IssueEnrolToken(Catalog& catalog, Nanos now);
Result<IssuedToken> IssueDeviceToken(Catalog& catalog, const std::string& enrolled_by, Nanos now);

// Whose bearer token the request has; nothing when it has none that is known.
Result<std::optional<TokenHolder>> Authenticate(Catalog& catalog, const Request& request);

}  // namespace jankbox::backend
