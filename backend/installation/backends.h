// Which catalog and store a data folder goes with. Its file `backends` says so, unless both are in the
// folder. That file holds no secret.
#pragma once

#include <memory>
#include <string>

#include "backend/catalog/owner.h"
#include "backend/installation/installation.h"
#include "config/command_line.h"

namespace jankbox::backend {

// The URLs of --catalog and --store, checked.
Result<Backends> BackendsFromOptions(const config::Invocation& call);

Result<Backends> ReadBackends(const DataFolder& folder);
// Writes nothing for an installation that has no id.
Status WriteBackends(const DataFolder& folder, const Backends& backends);
// What the folder remembers, at the addresses that `named` gives. A part in the folder cannot be given one.
Result<Backends> BackendsToUse(const DataFolder& folder, const Backends& named);

// The folder's id is saved before anything is claimed with it, so that a command which fails can be repeated.
Result<Owner> NewOwner(const DataFolder& folder);
// Claims what `named` names, and returns it with the id. The caller saves that once they are filled.
Result<Backends> ClaimBackends(const DataFolder& folder, Backends named);

// An empty `url` opens the one in the folder.
Result<std::unique_ptr<Catalog>> OpenCatalog(const DataFolder& folder, const std::string& url,
                                             const Owner& owner);
Result<std::unique_ptr<Store>> OpenStore(const DataFolder& folder, const std::string& url,
                                         const Owner& owner);

}  // namespace jankbox::backend
