// Registers the builds that the server may replay, and unregisters them.
#pragma once

#include <string>
#include <vector>

#include "backend/catalog/tables/audit.h"
#include "backend/catalog/tables/executables.h"
#include "backend/objects/store.h"

namespace jankbox::backend {

struct BuildToRegister {
  std::string executable;  // The build that devices run. This copy may have symbols that theirs lacks.
  bool memcheck = false;   // Run it under memcheck. That is the default with no other build.
  // Other builds of the same source. Each runs under its own sanitizer, or under memcheck if it has none.
  std::vector<std::string> other_builds;
  std::vector<std::string> libraries;  // Shared libraries that the server's system lacks.
};

struct Registered {
  std::vector<RegisteredFile> files;
  size_t bundles_enqueued = 0;  // How many stored bundles of this build will be replayed.
};

// Replaces any earlier registration of the build.
Result<Registered> RegisterBuild(Catalog& catalog, Store& store, const BuildToRegister& build,
                                 const Actor& actor);
// Keeps the build's findings. Fails if the build is not registered.
Status UnregisterBuild(Catalog& catalog, Store& store, const std::string& build_id, const Actor& actor);

}  // namespace jankbox::backend
