// Registers builds for replay, and withdraws them.
#pragma once

#include <string>
#include <vector>

#include "backend/catalog/tables/audit.h"
#include "backend/catalog/tables/executables.h"
#include "backend/objects/store.h"

namespace jankbox::backend {

struct BuildToRegister {
  std::string executable;  // As devices run it, though it may keep the symbols that theirs lacks.
  bool memcheck = false;   // Run it under memcheck. That is the default with no other build.
  // Of the same source. Each runs under its own sanitizer, or under memcheck if it has none.
  std::vector<std::string> other_builds;
  std::vector<std::string> libraries;  // Those that the server's system lacks.
};

struct Registered {
  std::vector<RegisteredFile> files;
  size_t bundles_enqueued = 0;  // Those that had arrived already.
};

// Replaces any earlier registration of the build.
Result<Registered> RegisterBuild(Catalog& catalog, Store& store, const BuildToRegister& build,
                                 const Actor& actor);
// Findings stay. Fails if the build is not registered.
Status UnregisterBuild(Catalog& catalog, Store& store, const std::string& build_id, const Actor& actor);

}  // namespace jankbox::backend
