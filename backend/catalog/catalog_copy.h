// Copies every row between a SQLite catalog and a PostgreSQL one with the same schema. The source is read as
// it was at one moment. One transaction replaces all rows of the target, and its serial keys go on from the
// source's. Memory does not depend on the number of rows.
#pragma once

#include "backend/catalog/catalog.h"

namespace jankbox::backend {

// Both functions return the number of rows copied.
Result<int64_t> CopyCatalogFromSqlite(Catalog& sqlite, Catalog& postgres);
Result<int64_t> CopyCatalogToSqlite(Catalog& postgres, Catalog& sqlite);

}  // namespace jankbox::backend
