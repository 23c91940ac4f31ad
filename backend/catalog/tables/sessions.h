// Operators' browser sessions. A session stands for the token that opened it, so it can do no more than that
// token, and lasts no longer.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "backend/catalog/catalog.h"
#include "backend/catalog/tables/tokens.h"

namespace jankbox::backend {

extern const char* const kSessionTables;

inline constexpr Nanos kSessionLifetime = 12 * kHour;

// Returns the new session's secret, of which the catalog keeps only a hash. Also removes expired sessions.
Result<std::string> OpenSession(Catalog& catalog, const std::string& token_id, Nanos now);
// Returns nothing if the session is unknown or has expired. The caller must check whether the token is
// revoked or expired.
Result<std::optional<Token>> FindTokenOfSession(Catalog& catalog, std::string_view secret, Nanos now);
Status CloseSession(Catalog& catalog, std::string_view secret);

}  // namespace jankbox::backend
