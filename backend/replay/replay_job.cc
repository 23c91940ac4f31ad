#include "backend/replay/replay_job.h"

#include <algorithm>

#include "backend/catalog/tables/executables.h"
#include "backend/catalog/tables/replays.h"
#include "backend/replay/fetched_build.h"
#include "base/text.h"
#include "bundle/read/reader.h"
#include "replay/runner/replay.h"

namespace jankbox::backend {
namespace {

constexpr size_t kMaxBuildIdDigits = 128;

// Says why a run is incomplete. Unlike the run's divergence, this text quotes nothing from the log.
std::string ProblemOf(const replay::ReplayOutcome& checked, const replay::SandboxLimits& limits) {
  using End = replay::SandboxOutcome::End;
  const replay::SandboxOutcome& ending = checked.sandbox;
  if (checked.faithful()) return "";
  if (ending.end != End::kExited) return replay::DescribeEnd(ending, limits);
  if (!checked.findings.empty() && checked.findings.back().checker == "asan") return "ASan ended it";
  return checked.events_repeated == 0 ? "it did not start" : "it diverged from the log";
}

bool SameFiles(const std::vector<RegisteredFile>& a, const std::vector<RegisteredFile>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const RegisteredFile& x, const RegisteredFile& y) { return x.key == y.key; });
}

class BundleReplayer {
 public:
  BundleReplayer(Catalog& catalog, Store& store, const ReplayJobOptions& options, RunningJob& running)
      : catalog_(catalog), store_(store), options_(options), running_(running) {}

  Status Run() {
    const auto bundle = JB_TRY(FindBundle(catalog_, running_.job().bundle.value_or(0)));
    if (!bundle || !bundle->has_payloads) return {};
    if (const auto log = ReadLog(*bundle)) {
      JB_TRY(RunChecks(*log));
    } else if (log.error().system_code == 0) {
      replay_.reason = log.error().message;
    } else {
      return log.error();
    }
    replay_.finished = WallNow();
    return running_.Finish([&]() -> Status {
      JB_TRY(StoreReplay(catalog_, bundle->sequence, replay_));
      // If the build was registered again during this replay, that registration could not know that this
      // bundle is of its build, so the replay is repeated.
      if (SameFiles(files_, JB_TRY(FilesOfBuild(catalog_, replay_.build_id)))) return {};
      return EnqueueJob(catalog_, {kReplayJob, bundle->sequence, "", replay_.finished});
    });
  }

 private:
  Result<replay::Log> ReadLog(const StoredBundle& bundle) {
    // The server holds two copies of the log, outside the sandbox's memory limit.
    const uint64_t most_bytes = options_.limits.memory_bytes / 2;
    return replay::Log::Parse(JB_TRY(bundle::ReadReplayLog(JB_TRY(store_.Read(bundle.key)), most_bytes)));
  }

  Status RunChecks(const replay::Log& log) {
    replay_.build_id = ValidUtf8(Truncated(log.program().build_id, kMaxBuildIdDigits));
    files_ = JB_TRY(FilesOfBuild(catalog_, replay_.build_id));
    if (!log.why_not_replayable().empty()) {
      replay_.reason = "its log is marked as not replayable";
    } else if (replay_.build_id.empty()) {
      replay_.reason = "its program has no build id; link it with -Wl,--build-id";
    } else if (files_.empty()) {
      replay_.reason = Format("build {} is not registered; see jankbox-server exe add", replay_.build_id);
    }
    for (const RegisteredFile& file : files_) {
      if (replay_.reason.empty() && file.role != kLibraryRole)
        replay_.runs.push_back(JB_TRY(RunCheck(log, file)));
    }
    return {};
  }

  Result<ReplayRun> RunCheck(const replay::Log& log, const RegisteredFile& check) {
    FetchedBuild build = JB_TRY(FetchBuild(store_, files_, check, options_));
    build.options.sandbox.keep_going = [this] { return running_.KeepGoing(); };
    replay::ReplayOutcome checked = JB_TRY(replay::Replay(log, build.options));
    if (!running_.KeepGoing()) return Fail("it was stopped");
    std::string problem = ProblemOf(checked, options_.limits);
    return ReplayRun{check.role, std::move(problem), checked.divergence, checked.events_repeated,
                     std::move(checked.findings)};
  }

  Catalog& catalog_;
  Store& store_;
  const ReplayJobOptions& options_;
  RunningJob& running_;
  std::vector<RegisteredFile> files_;
  BundleReplay replay_;
};

}  // namespace

JobKind ReplayJobKind(Catalog& catalog, Store& store, const ReplayJobOptions& options) {
  const auto run = [&catalog, &store, options](RunningJob& running) {
    return BundleReplayer(catalog, store, options, running).Run();
  };
  return {.name = kReplayJob, .run = run, .workers = options.workers};
}

}  // namespace jankbox::backend
