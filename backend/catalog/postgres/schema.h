#pragma once

#include "backend/catalog/owner.h"
#include "backend/catalog/postgres/connection.h"

namespace jankbox::backend {

// Its one row has the installation's id and the schema's version. Every transaction that writes locks it.
inline constexpr const char* kCatalogMarkTable = "jankbox_catalog";

// Checks or claims the database for `owner`, and migrates it, wholly or not at all.
Status PreparePostgresSchema(PostgresConnection& connection, const Owner& owner,
                             const Migrations& migrations);

}  // namespace jankbox::backend
