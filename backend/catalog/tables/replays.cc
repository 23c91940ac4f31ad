#include "backend/catalog/tables/replays.h"

#include "backend/catalog/tables/jobs.h"
#include "base/text.h"

namespace jankbox::backend {

const char* const kReplayTables = R"(
  CREATE TABLE replays (
    bundle BIGINT PRIMARY KEY REFERENCES bundles (sequence) ON DELETE CASCADE,
    build_id TEXT NOT NULL,
    reason TEXT NOT NULL,
    finished_ns BIGINT NOT NULL);
  CREATE INDEX replays_by_build ON replays (build_id);
  CREATE TABLE replay_runs (
    bundle BIGINT NOT NULL REFERENCES replays (bundle) ON DELETE CASCADE,
    check_name TEXT NOT NULL,
    problem TEXT NOT NULL,
    detail TEXT NOT NULL,
    events BIGINT NOT NULL,
    finding_count BIGINT NOT NULL,
    findings {BYTES} NOT NULL,
    PRIMARY KEY (bundle, check_name)))";

namespace {

ReplayRun ReplayRunFromRow(const SqlRow& row) {
  using Findings = std::vector<replay::Finding>;
  return {row.Text(0), row.Text(1), row.Text(2), row.Size(3),
          wire::Decode<Findings>(row.Text(4)).value_or(Findings())};
}

Result<BundleReplay> ReadReplay(Catalog& catalog, int64_t bundle) {
  const auto stored = JB_TRY(catalog.SelectOne(
      "SELECT reason, build_id, finished_ns FROM replays WHERE bundle = ?", {bundle}, [](const SqlRow& row) {
        return BundleReplay{.reason = row.Text(0), .build_id = row.Text(1), .finished = row.Int(2)};
      }));
  BundleReplay replay = stored.value_or(BundleReplay());
  const std::vector<Job> jobs =
      JB_TRY(SelectJobs(catalog, "WHERE bundle = ? AND kind = ?", {bundle, kReplayJob}));
  if (!jobs.empty()) {
    if (!jobs[0].set_aside)
      return BundleReplay{.state = BundleReplay::State::kWaiting, .build_id = replay.build_id};
    return BundleReplay{.reason = "the server gave up: " + jobs[0].problem, .build_id = replay.build_id};
  }
  replay.runs =
      JB_TRY(catalog.Select("SELECT check_name, problem, detail, events, findings FROM replay_runs WHERE "
                            "bundle = ? ORDER BY check_name",
                            {bundle}, ReplayRunFromRow));
  if (!replay.runs.empty()) replay.state = BundleReplay::State::kDone;
  return replay;
}

}  // namespace

Status StoreReplay(Catalog& catalog, int64_t bundle, const BundleReplay& replay) {
  return catalog.Transact([&]() -> Status {
    JB_TRY(catalog.Change("DELETE FROM replays WHERE bundle = ?", {bundle}));
    JB_TRY(catalog.Change("INSERT INTO replays (bundle, build_id, reason, finished_ns) VALUES (?, ?, ?, ?)",
                          {bundle, ValidUtf8(replay.build_id), ValidUtf8(replay.reason), replay.finished}));
    for (const ReplayRun& run : replay.runs) {
      JB_TRY(catalog.Change(
          "INSERT INTO replay_runs (bundle, check_name, problem, detail, events, finding_count, findings) "
          "VALUES (?, ?, ?, ?, ?, ?, ?)",
          {bundle, run.check, ValidUtf8(run.problem), ValidUtf8(run.detail), run.events, run.findings.size(),
           SqlBytes{wire::Encode(run.findings)}}));
    }
    return {};
  });
}

Result<BundleReplay> FindReplay(Catalog& catalog, const StoredBundle& bundle) {
  BundleReplay replay;
  JB_TRY(catalog.Snapshot([&]() -> Status {
    replay = JB_TRY(ReadReplay(catalog, bundle.sequence));
    return {};
  }));
  if (replay.state == BundleReplay::State::kNone && !bundle.has_payloads) {
    replay.reason = bundle.trace_only.empty() ? "the bundle has no replay log"
                                              : "its replay events are a trace only: " + bundle.trace_only;
  }
  return replay;
}

Result<size_t> EnqueueReplaysOfBuild(Catalog& catalog, const std::string& build_id, Nanos now) {
  const std::vector<int64_t> bundles = JB_TRY(catalog.Select(
      "SELECT bundle FROM replays JOIN bundles ON sequence = bundle WHERE build_id = ? AND has_payloads = 1",
      {build_id}, [](const SqlRow& row) { return row.Int(0); }));
  for (const int64_t bundle : bundles) JB_TRY(EnqueueJob(catalog, {kReplayJob, bundle, "", now}));
  return bundles.size();
}

}  // namespace jankbox::backend
