#pragma once

#include <memory>
#include <string>

#include "backend/catalog/catalog.h"
#include "backend/catalog/owner.h"

namespace jankbox::backend {

// Migrates the tables in the first schema of the URL's search path. A newer schema is refused untouched, with
// ENOTSUP. Any number of processes may share the database.
//
// While it is away, calls fail with kOutage; the first call after that connects again. A transaction whose
// connection is lost while it commits gives an error, although it may have committed.
Result<std::unique_ptr<Catalog>> OpenPostgresCatalog(const std::string& url, const Owner& owner,
                                                     const Migrations& migrations = CatalogMigrations());

}  // namespace jankbox::backend
