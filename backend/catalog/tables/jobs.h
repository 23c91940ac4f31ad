// Work that waits, in the catalog, so that it outlives a crash and any server on the catalog can take it.
//
// A job is held by a lease, which its worker renews. When a lease runs out the job is due again, and whoever
// still holds the old lease can no longer change it. A finished job is deleted. One that cannot be finished
// is set aside with the reason, until an operator retries it. Times are wall times.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/catalog/catalog.h"

namespace jankbox::backend {

extern const char* const kJobTables;

// AddBundle enqueues the first for every bundle, and the second for one with payloads.
inline constexpr const char* kAnalyzeJob = "analyze";
inline constexpr const char* kReplayJob = "replay";

struct Job {
  std::string kind;
  std::optional<int64_t> bundle;  // Its sequence number. The job goes when the bundle does.
  std::string payload;            // Text.
  Nanos due = 0;                  // While it is leased, when the lease runs out.

  int64_t id = 0;
  std::string lease;     // Empty unless a worker has it, or died with it.
  int64_t attempts = 0;  // With the one that is under way.
  bool set_aside = false;
  std::string problem;  // Why the last attempt failed.
};

// Takes the first four members. A bundle has one job of each kind and payload: asking again starts that one
// afresh, even if it is running or set aside.
Status EnqueueJob(Catalog& catalog, const Job& job);

struct ClaimOptions {
  Nanos now = 0;
  Nanos lease = 0;
  int64_t max_attempts = 0;
};

// Leases the job of this kind that has been due longest. An attempt counts from here, so a job that keeps
// killing its server is set aside too.
Result<std::optional<Job>> ClaimJob(Catalog& catalog, const std::string& kind, const ClaimOptions& options);

// Each of these is false, and does nothing, once the lease is lost.
Result<bool> RenewJob(Catalog& catalog, const Job& job, Nanos until);
Result<bool> FinishJob(Catalog& catalog, const Job& job);
Result<bool> PostponeJob(Catalog& catalog, const Job& job, Nanos due, const std::string& problem);
Result<bool> SetJobAside(Catalog& catalog, const Job& job, const std::string& problem);
// Gives it back, and the attempt does not count.
Result<bool> ReleaseJob(Catalog& catalog, const Job& job, Nanos now);

// `choice` is the end of a query on the table jobs, such as "WHERE set_aside = 1 LIMIT 10".
Result<std::vector<Job>> SelectJobs(Catalog& catalog, std::string_view clauses, const SqlValues& values);

struct JobCounts {
  std::string kind;
  int64_t waiting = 0;
  int64_t running = 0;
  int64_t set_aside = 0;
};
Result<std::vector<JobCounts>> CountJobs(Catalog& catalog, Nanos now);

// Makes the jobs that were set aside due again, or only the one with `id`. Returns how many there were.
Result<int64_t> RetryJobs(Catalog& catalog, std::optional<int64_t> id, Nanos now);

}  // namespace jankbox::backend
