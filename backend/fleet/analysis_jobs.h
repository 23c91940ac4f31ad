// A bundle's first analysis, and any later one. The two have their own workers, so that going through old
// bundles again never holds up new ones.
#pragma once

#include <vector>

#include "backend/fleet/analyzer_process.h"
#include "backend/jobs/worker_pool.h"
#include "backend/objects/store.h"

namespace jankbox::backend {

inline constexpr const char* kReanalyzeJob = "reanalyze";

struct AnalysisOptions {
  Analyzer analyzer;
  unsigned workers = 1;
  bool announce = false;  // Queue a webhook for each new group.
};

std::vector<JobKind> AnalysisJobs(Catalog& catalog, Store& store, const AnalysisOptions& options);

// Both give bundles that were set aside another try, and return how many they queued. Old results stand until
// they are replaced.
Result<int64_t> ReanalyzeAll(Catalog& catalog, Nanos now);
// What another version of the analyzer has judged. What was set aside gets one try for each version.
Result<int64_t> ReanalyzeOutdated(Catalog& catalog, int analyzer_version, Nanos now);

}  // namespace jankbox::backend
