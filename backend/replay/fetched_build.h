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
  std::vector<Fd> held;           // The descriptors that `options` refers to.
};

// `check` is the executable among the build's `files`. The libraries among them are fetched with it.
Result<FetchedBuild> FetchBuild(Store& store, const std::vector<RegisteredFile>& files,
                                const RegisteredFile& check, const ReplayJobOptions& options);

}  // namespace jankbox::backend
