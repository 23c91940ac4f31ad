// Operators' browser sessions. One stands for its token, so it can do no more, and lasts no longer.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "backend/catalog/catalog.h"
#include "backend/catalog/tables/tokens.h"

namespace jankbox::backend {

extern const char* const kSessionTables;

inline constexpr Nanos kSessionLifetime = 12 * kHour;

// Returns its secret, of which the catalog keeps only a hash. It also removes the sessions that have expired.
Result<std::string> OpenSession(Catalog& catalog, const std::string& token_id, Nanos now);
// Nothing if the session is unknown or has expired. The token may be revoked or expired.
Result<std::optional<Token>> FindTokenOfSession(Catalog& catalog, std::string_view secret, Nanos now);
Status CloseSession(Catalog& catalog, std::string_view secret);

}  // namespace jankbox::backend
