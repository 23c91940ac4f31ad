// The results of replaying each bundle. All of their text comes from a bundle, so it is as untrusted as a
// device.
#pragma once

#include <string>
#include <vector>

#include "backend/catalog/tables/bundles.h"
#include "replay/checks/finding.h"

namespace jankbox::backend {

extern const char* const kReplayTables;

// One replay, under one check.
struct ReplayRun {
  std::string check;
  // Empty if the run repeated the whole log. Otherwise it says why not, and a lack of findings proves
  // nothing.
  std::string problem;
  std::string detail;  // May quote the log's raw data, so it is shown only to admins.
  uint64_t events = 0;
  std::vector<replay::Finding> findings;
};

struct BundleReplay {
  enum class State : uint8_t { kNone, kWaiting, kDone };

  State state = State::kNone;
  std::string reason;    // For kNone: why there was no replay.
  std::string build_id;  // As the log claims, once it has been read.
  Nanos finished = 0;
  std::vector<ReplayRun> runs;
};

// Replaces the bundle's earlier results. replay.state is not stored: it follows from whether there are runs.
Status StoreReplay(Catalog& catalog, int64_t bundle, const BundleReplay& replay);
// Works for any bundle, even one without a replay log.
Result<BundleReplay> FindReplay(Catalog& catalog, const StoredBundle& bundle);

// Enqueues a replay of each bundle whose log is of this build, and returns how many there are.
Result<size_t> EnqueueReplaysOfBuild(Catalog& catalog, const std::string& build_id, Nanos now);

}  // namespace jankbox::backend
