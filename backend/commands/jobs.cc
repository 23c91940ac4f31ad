#include "backend/catalog/tables/jobs.h"

#include "backend/catalog/tables/bundles.h"
#include "backend/commands/commands.h"
#include "backend/commands/common.h"
#include "base/json/json.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

constexpr size_t kMaxListedJobs = 1000;

Result<std::string> BundleIdOfJob(Catalog& catalog, const Job& job) {
  const auto bundle = JB_TRY(FindBundle(catalog, job.bundle.value_or(0)));
  return bundle ? bundle->id : "";
}

Status RunJobsList(const config::Invocation& call, const Installation& installation) {
  Catalog& catalog = *installation.catalog;
  std::string text;
  std::vector<JsonValue> kinds;
  for (const JobCounts& counts : JB_TRY(CountJobs(catalog, WallNow()))) {
    text += Format("{}: {} waiting, {} running, {} set aside\n", counts.kind, counts.waiting, counts.running,
                   counts.set_aside);
    kinds.push_back(JsonValue::Object({{"kind", counts.kind},
                                       {"waiting", counts.waiting},
                                       {"running", counts.running},
                                       {"set_aside", counts.set_aside}}));
  }
  std::vector<JsonValue> failed;
  for (const Job& job :
       JB_TRY(SelectJobs(catalog, "WHERE problem <> '' ORDER BY id LIMIT ?", {kMaxListedJobs}))) {
    const std::string bundle = JB_TRY(BundleIdOfJob(catalog, job));
    text += Format("job {}, {}{}{}, {} attempt {}: {}\n", job.id, job.kind, bundle.empty() ? "" : " of ",
                   bundle, job.set_aside ? "set aside at" : "is at", job.attempts, Printable(job.problem));
    failed.push_back(JsonValue::Object({{"id", job.id},
                                        {"kind", job.kind},
                                        {"bundle", bundle.empty() ? JsonValue::Null() : bundle},
                                        {"attempts", job.attempts},
                                        {"set_aside", job.set_aside},
                                        {"problem", job.problem}}));
  }
  return PrintResult(
      call, JsonValue::Object({{"kinds", JsonValue::Array(kinds)}, {"failed", JsonValue::Array(failed)}}),
      text.empty() ? "No job waits.\n" : text);
}

Status RunJobsRetry(const config::Invocation& call, const Installation& installation) {
  Catalog& catalog = *installation.catalog;
  const std::string chosen = call.operands.empty() ? "" : call.operands[0];
  const auto id = ParseNumber<int64_t>(chosen);
  if (!call.operands.empty() && !id)
    return FailUsage("{} is not a job's number; see jobs list", Quoted(chosen));
  int64_t count = 0;
  JB_TRY(catalog.Transact([&]() -> Status {
    count = JB_TRY(RetryJobs(catalog, id, WallNow()));
    if (count == 0 && id) return Fail("no job {} is set aside; see jobs list", *id);
    return count == 0 ? Status() : RecordAction(catalog, CommandActor(), "jobs.retry", chosen);
  }));
  return PrintResult(call, JsonValue::Object({{"retried", count}}),
                     Format("Jobs that will run again: {}\n", count));
}

}  // namespace

config::Command JobsCommand() {
  return {
      .name = "jobs",
      .summary = "See and retry the server's background work.",
      .subcommands = {OnInstallation({.name = "list",
                                      .summary = "Count the jobs of each kind, and say why any failed.",
                                      .options = {config::JsonOption()}},
                                     RunJobsList),
                      OnInstallation({.name = "retry",
                                      .operands = "[JOB]",
                                      .summary = "Run the jobs that were set aside again, or one of them.",
                                      .most_operands = 1,
                                      .options = {config::JsonOption()}},
                                     RunJobsRetry)}};
}

}  // namespace jankbox::backend
