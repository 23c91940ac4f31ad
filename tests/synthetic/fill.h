// Puts a synthetic fleet into a server's catalog and store: its devices, their hours, and its bundles.
#pragma once

#include "backend/catalog/catalog.h"
#include "backend/objects/store.h"
#include "tests/synthetic/plan.h"

namespace jankbox::synthetic {

// Each incident is a real bundle, which waits for analysis.
Status FillWithBundles(backend::Catalog& catalog, backend::Store& store, const Plan& plan, size_t events);

// Much quicker: each incident is a row that is analyzed already, and one in twenty has a user's report. The
// rows of one problem on one model share one real bundle.
Status FillWithDigests(backend::Catalog& catalog, backend::Store& store, const Plan& plan, size_t events);

}  // namespace jankbox::synthetic
