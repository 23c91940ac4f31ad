// Finds and opens the catalog and the store that belong to a data folder. Unless both are inside the folder,
// its file `backends` gives their URLs. That file holds no secret.
#pragma once

#include <memory>
#include <string>

#include "backend/catalog/owner.h"
#include "backend/installation/installation.h"
#include "config/command_line.h"

namespace jankbox::backend {

// Checks and returns the URLs of --catalog and --store.
Result<Backends> BackendsFromOptions(const config::Invocation& call);

Result<Backends> ReadBackends(const DataFolder& folder);
// Writes nothing for an installation that has no id.
Status WriteBackends(const DataFolder& folder, const Backends& backends);
// Returns the folder's back ends, with any URL replaced by the one in `named`. Fails if `named` gives a URL
// for a catalog or store that is inside the folder.
Result<Backends> BackendsToUse(const DataFolder& folder, const Backends& named);

// Gives the folder an installation id if it has none. The id is saved before anything is claimed with it, so
// that a command which fails can be repeated.
Result<Owner> NewOwner(const DataFolder& folder);
// Claims the catalog and store in `named`, and returns `named` with the installation's id. The caller saves
// the result with WriteBackends once it has filled them.
Result<Backends> ClaimBackends(const DataFolder& folder, Backends named);

// An empty `url` opens the catalog or store that is inside the folder.
Result<std::unique_ptr<Catalog>> OpenCatalog(const DataFolder& folder, const std::string& url,
                                             const Owner& owner);
Result<std::unique_ptr<Store>> OpenStore(const DataFolder& folder, const std::string& url,
                                         const Owner& owner);

}  // namespace jankbox::backend
