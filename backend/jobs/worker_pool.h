// Runs the catalog's jobs on threads of its own, at low priority, so that no job holds up an upload. Each
// kind has its own threads, so a slow kind holds up no other either.
//
// A job runs at least once. Whatever it stores through RunningJob::Finish is stored exactly once.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "backend/catalog/tables/jobs.h"

namespace jankbox::backend {

// A handler's access to the job that it is running.
class RunningJob {
 public:
  const Job& job() const { return job_; }

  // False once the server is stopping or the lease is lost. Long work should ask often, and then return an
  // error, which does not count against the job.
  bool KeepGoing() const { return !stopping_ && !lease_lost_; }

  // Runs `store` in the transaction that ends the job, unless the lease is lost or the bundle is gone.
  Status Finish(const std::function<Status()>& store);
  // Stops retrying the job. Use it for a failure that another attempt cannot fix.
  Status SetAside(const std::string& problem);

 private:
  friend class WorkerPool;
  RunningJob(Catalog& catalog, Job job, const std::atomic<bool>& stopping)
      : catalog_(catalog), job_(std::move(job)), stopping_(stopping) {}

  Catalog& catalog_;
  const Job job_;
  const std::atomic<bool>& stopping_;
  std::atomic<bool> lease_lost_ = false;
  bool outcome_recorded_ = false;
};

struct JobKind {
  std::string name;
  // Success ends the job. After an error the job is retried with exponential backoff, starting at a second.
  // An outage of the store does not count as an attempt.
  std::function<Status(RunningJob&)> run;
  unsigned workers = 1;
  int64_t max_attempts = 5;
  Nanos max_backoff = 10 * kMinute;
};

struct WorkerTiming {
  Nanos lease = 15 * kSecond;  // A crashed server's jobs run again after this long.
  Nanos idle_poll = 200 * kMillisecond;
  Nanos pause_after_outage = 5 * kSecond;
  std::function<Nanos()> wall_now = WallNow;
};

class WorkerPool {
 public:
  WorkerPool(Catalog& catalog, std::vector<JobKind> kinds, WorkerTiming timing = {});
  // Asks the handlers to stop, waits for them, and returns unfinished jobs to the queue.
  ~WorkerPool();
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

 private:
  void Work(const JobKind& kind);
  Status RunOne(const JobKind& kind, Job job);
  Status RecordOutcome(const JobKind& kind, RunningJob& running, const Status& outcome);
  void RenewLeases();
  void Sleep(Nanos duration, const std::atomic<bool>& unless);

  Catalog& catalog_;
  const std::vector<JobKind> kinds_;
  const WorkerTiming timing_;

  std::atomic<bool> stopping_ = false;
  std::atomic<bool> workers_gone_ = false;
  std::mutex sleep_mutex_;
  std::condition_variable woken_;

  std::mutex running_mutex_;
  std::set<RunningJob*> running_;

  std::vector<std::thread> workers_;
  std::thread renewer_;
};

}  // namespace jankbox::backend
