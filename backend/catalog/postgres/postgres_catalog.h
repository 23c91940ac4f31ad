// The catalog in PostgreSQL, which several servers can share.
#pragma once

#include <memory>
#include <string>

#include "backend/catalog/catalog.h"
#include "backend/catalog/owner.h"

namespace jankbox::backend {

// Migrates the tables in the first schema of the URL's search path. A newer schema is refused untouched, with
// ENOTSUP. Any number of processes may share the database.
//
// While the database is unreachable, calls fail with kOutage, and the next call connects again. If the
// connection is lost during a commit, the transaction returns an error although it may have committed.
Result<std::unique_ptr<Catalog>> OpenPostgresCatalog(const std::string& url, const Owner& owner,
                                                     const Migrations& migrations = CatalogMigrations());

}  // namespace jankbox::backend
