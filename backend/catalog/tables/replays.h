// What came of replaying each bundle. All text began in a bundle, so treat it as a device's.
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
  // Empty if it repeated the whole log. Otherwise why not, and then a lack of findings proves nothing.
  std::string problem;
  std::string detail;  // It may quote the log's raw data, so it is for admins alone.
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

// Replaces what the bundle had. Its state follows from whether it has runs.
Status StoreReplay(Catalog& catalog, int64_t bundle, const BundleReplay& replay);
// For any bundle, even one of no recorded program.
Result<BundleReplay> FindReplay(Catalog& catalog, const StoredBundle& bundle);

// Enqueues each bundle whose log is of this build, and returns how many there are.
Result<size_t> EnqueueReplaysOfBuild(Catalog& catalog, const std::string& build_id, Nanos now);

}  // namespace jankbox::backend
