// A registered build, taken from the store and made ready for the sandbox.
#pragma once

#include <vector>

#include "backend/catalog/tables/executables.h"
#include "backend/replay/replay_job.h"
#include "base/fd.h"
#include "replay/runner/replay.h"

namespace jankbox::backend {

struct FetchedBuild {
  replay::ReplayOptions options;  // For a run under the check of the file's role.
  std::vector<Fd> held;           // The options refer to them.
};

// `check` is one of the build's `files`, whose libraries come with it.
Result<FetchedBuild> FetchBuild(Store& store, const std::vector<RegisteredFile>& files,
                                const RegisteredFile& check, const ReplayJobOptions& options);

}  // namespace jankbox::backend
