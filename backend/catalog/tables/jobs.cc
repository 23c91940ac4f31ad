#include "backend/catalog/tables/jobs.h"

#include "base/random.h"
#include "base/text.h"

namespace jankbox::backend {

const char* const kJobTables = R"(
  CREATE TABLE jobs (
    id {SERIAL_KEY},
    kind TEXT NOT NULL,
    bundle BIGINT REFERENCES bundles (sequence) ON DELETE CASCADE,
    payload TEXT NOT NULL,
    due_ns BIGINT NOT NULL,
    lease TEXT NOT NULL DEFAULT '',
    attempts BIGINT NOT NULL DEFAULT 0,
    set_aside BIGINT NOT NULL DEFAULT 0,
    problem TEXT NOT NULL DEFAULT '');
  CREATE UNIQUE INDEX jobs_by_bundle ON jobs (bundle, kind, payload) WHERE bundle IS NOT NULL;
  CREATE INDEX jobs_by_due ON jobs (kind, set_aside, due_ns, id))";

namespace {

constexpr size_t kMaxJobProblemBytes = 1024;
constexpr int kClaimCandidates = 8;

std::string JobProblem(const std::string& problem) {
  return ValidUtf8(Truncated(problem, kMaxJobProblemBytes));
}

Job AfterClaim(Job job, const ClaimOptions& options) {
  if (!job.lease.empty()) job.problem = "its server died or hung while it ran";
  job.set_aside = job.attempts >= options.max_attempts;
  job.lease = job.set_aside ? "" : RandomHex(16);
  if (!job.set_aside) {
    job.due = options.now + options.lease;
    ++job.attempts;
  }
  return job;
}

Result<bool> ReplaceIfUnchanged(Catalog& catalog, const Job& seen, const Job& job) {
  return JB_TRY(catalog.Run("UPDATE jobs SET lease = ?, due_ns = ?, attempts = ?, set_aside = ?, problem = ? "
                            "WHERE id = ? AND lease = ? AND due_ns = ? AND attempts = ? AND set_aside = 0",
                            {job.lease, job.due, job.attempts, job.set_aside, job.problem, seen.id,
                             seen.lease, seen.due, seen.attempts})) > 0;
}

Result<bool> ChangeLeasedJob(Catalog& catalog, const Job& job, std::string_view changes, SqlValues values) {
  values.insert(values.end(), {job.id, job.lease});
  return JB_TRY(catalog.Run(Format("UPDATE jobs SET {} WHERE id = ? AND lease = ?", changes), values)) > 0;
}

}  // namespace

Status EnqueueJob(Catalog& catalog, const Job& job) {
  return catalog.Change(
      "INSERT INTO jobs (kind, bundle, payload, due_ns) VALUES (?, ?, ?, ?) "
      "ON CONFLICT (bundle, kind, payload) WHERE bundle IS NOT NULL "
      "DO UPDATE SET due_ns = excluded.due_ns, lease = '', attempts = 0, set_aside = 0, problem = ''",
      {job.kind, job.bundle, job.payload, job.due});
}

// All workers compete for the same job, and a transaction would make the losers start again. So each worker
// tries a compare-and-swap on the job's row, and a loser moves on to the next candidate.
Result<std::optional<Job>> ClaimJob(Catalog& catalog, const std::string& kind, const ClaimOptions& options) {
  for (;;) {
    std::vector<Job> due = JB_TRY(
        SelectJobs(catalog, "WHERE kind = ? AND set_aside = 0 AND due_ns <= ? ORDER BY due_ns, id LIMIT ?",
                   {kind, options.now, kClaimCandidates}));
    if (due.empty()) return std::optional<Job>();
    for (const Job& seen : due) {
      Job job = AfterClaim(seen, options);
      if (JB_TRY(ReplaceIfUnchanged(catalog, seen, job)) && !job.set_aside)
        return std::optional(std::move(job));
    }
  }
}

Result<bool> RenewJob(Catalog& catalog, const Job& job, Nanos until) {
  return ChangeLeasedJob(catalog, job, "due_ns = ?", {until});
}

Result<bool> FinishJob(Catalog& catalog, const Job& job) {
  return JB_TRY(catalog.Run("DELETE FROM jobs WHERE id = ? AND lease = ?", {job.id, job.lease})) > 0;
}

Result<bool> PostponeJob(Catalog& catalog, const Job& job, Nanos due, const std::string& problem) {
  return ChangeLeasedJob(catalog, job, "lease = '', due_ns = ?, problem = ?", {due, JobProblem(problem)});
}

Result<bool> SetJobAside(Catalog& catalog, const Job& job, const std::string& problem) {
  return ChangeLeasedJob(catalog, job, "lease = '', set_aside = 1, problem = ?", {JobProblem(problem)});
}

Result<bool> ReleaseJob(Catalog& catalog, const Job& job, Nanos now) {
  return ChangeLeasedJob(catalog, job, "lease = '', due_ns = ?, attempts = attempts - 1", {now});
}

Result<std::vector<Job>> SelectJobs(Catalog& catalog, std::string_view clauses, const SqlValues& values) {
  return catalog.Select(
      Format("SELECT kind, bundle, payload, due_ns, id, lease, attempts, set_aside, problem FROM jobs {}",
             clauses),
      values, [](const SqlRow& row) {
        return Job{row.Text(0), row.OptionalInt(1), row.Text(2),     row.Int(3), row.Int(4),
                   row.Text(5), row.Int(6),         row.Int(7) != 0, row.Text(8)};
      });
}

Result<std::vector<JobCounts>> CountJobs(Catalog& catalog, Nanos now) {
  return catalog.Select(
      "SELECT kind, COUNT(*), COUNT(*) FILTER (WHERE lease <> '' AND due_ns > ?), "
      "COUNT(*) FILTER (WHERE set_aside = 1) FROM jobs GROUP BY kind ORDER BY kind",
      {now}, [](const SqlRow& row) {
        return JobCounts{row.Text(0), row.Int(1) - row.Int(2) - row.Int(3), row.Int(2), row.Int(3)};
      });
}

Result<int64_t> RetryJobs(Catalog& catalog, std::optional<int64_t> id, Nanos now) {
  return catalog.Run(
      "UPDATE jobs SET set_aside = 0, attempts = 0, due_ns = ? WHERE set_aside = 1 AND id BETWEEN ? AND ?",
      {now, id.value_or(0), id.value_or(INT64_MAX)});
}

}  // namespace jankbox::backend
