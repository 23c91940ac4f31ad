#pragma once

#include <functional>
#include <string>

#include "backend/store/catalog.h"
#include "backend/store/store.h"
#include "base/result.h"

namespace jankbox::backend {

// Copies each stored bundle to OUT/ID.tar, checking its hash. When devices share an id, the first to store
// it has that name and the others have ID.DEVICE.tar. `done` hears of each bundle, with its path or with
// why the store cannot supply it. Any other failure, or one of `done`, ends the export.
Status ExportBundles(Catalog& catalog, Store& store, const std::string& out_dir,
                     const std::function<Status(const StoredBundle&, const Result<std::string>& path)>& done);

}  // namespace jankbox::backend
