#include "backend/jobs/worker_pool.h"

#include <sys/resource.h>
#include <unistd.h>

#include "backend/catalog/owner.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"

namespace jankbox::backend {
namespace {

constexpr int kWorkerNice = 10;

// Running out of memory on one bundle is that job's failure, not the server's.
Status RunHandler(const JobKind& kind, RunningJob& running) {
  try {
    return kind.run(running);
  } catch (const std::exception& failure) {
    return Fail("it threw {}", failure.what());
  }
}

}  // namespace

Status RunningJob::Finish(const std::function<Status()>& store) {
  JB_TRY(
      catalog_.Transact([&]() -> Status { return JB_TRY(FinishJob(catalog_, job_)) ? store() : Status(); }));
  outcome_recorded_ = true;
  return {};
}

Status RunningJob::SetAside(const std::string& problem) {
  if (JB_TRY(SetJobAside(catalog_, job_, problem)))
    Log("set {} job {} aside: {}; see jankbox-server jobs", job_.kind, job_.id, problem);
  outcome_recorded_ = true;
  return {};
}

WorkerPool::WorkerPool(Catalog& catalog, std::vector<JobKind> kinds, WorkerTiming timing)
    : catalog_(catalog), kinds_(std::move(kinds)), timing_(std::move(timing)) {
  for (const JobKind& kind : kinds_) {
    for (unsigned count = 0; count < kind.workers; ++count)
      workers_.emplace_back([this, &kind] { Work(kind); });
  }
  renewer_ = std::thread([this] {
    for (; !workers_gone_; Sleep(timing_.lease / 4, workers_gone_)) RenewLeases();
  });
}

WorkerPool::~WorkerPool() {
  const auto raise = [this](std::atomic<bool>& flag) {
    const std::lock_guard lock(sleep_mutex_);
    flag = true;
    woken_.notify_all();
  };
  raise(stopping_);
  for (std::thread& worker : workers_) worker.join();
  raise(workers_gone_);
  renewer_.join();
}

void WorkerPool::Sleep(Nanos duration, const std::atomic<bool>& unless) {
  std::unique_lock lock(sleep_mutex_);
  woken_.wait_for(lock, std::chrono::nanoseconds(duration), [&] { return unless.load(); });
}

void WorkerPool::Work(const JobKind& kind) {
  // On Linux the nice value belongs to the thread, and the processes that it starts inherit it.
  setpriority(PRIO_PROCESS, gettid(), kWorkerNice);
  while (!stopping_) {
    auto job = ClaimJob(catalog_, kind.name, {timing_.wall_now(), timing_.lease, kind.max_attempts});
    if (job && !*job) {
      Sleep(timing_.idle_poll, stopping_);
    } else if (const Status ran = job ? RunOne(kind, std::move(**job)) : job.error(); !ran) {
      Log("{} jobs: {}", kind.name, ran.error().message);
      Sleep(timing_.pause_after_outage, stopping_);
    }
  }
}

Status WorkerPool::RunOne(const JobKind& kind, Job job) {
  RunningJob running(catalog_, std::move(job), stopping_);
  std::unique_lock lock(running_mutex_);
  running_.insert(&running);
  lock.unlock();
  const Status outcome = RunHandler(kind, running);
  lock.lock();
  running_.erase(&running);
  lock.unlock();
  return running.outcome_recorded_ ? Status() : RecordOutcome(kind, running, outcome);
}

Status WorkerPool::RecordOutcome(const JobKind& kind, RunningJob& running, const Status& outcome) {
  const Job& job = running.job();
  const Nanos now = timing_.wall_now();
  if (outcome) {
    JB_TRY(FinishJob(catalog_, job));
  } else if (stopping_) {
    JB_TRY(ReleaseJob(catalog_, job, now));
  } else if (outcome.error().system_code == kOutage) {
    // An outage is not the job's fault, however long it lasts. Returning the error makes this worker pause.
    JB_TRY(ReleaseJob(catalog_, job, now));
    return outcome;
  } else if (job.attempts >= kind.max_attempts) {
    JB_TRY(running.SetAside(outcome.error().message));
  } else {
    const Nanos wait = BackoffDelay(static_cast<int>(job.attempts), kind.max_backoff, RandomFraction());
    JB_TRY(PostponeJob(catalog_, job, now + wait, outcome.error().message));
  }
  return {};
}

void WorkerPool::RenewLeases() {
  const std::lock_guard lock(running_mutex_);
  for (RunningJob* running : running_) {
    // A failure to reach the catalog does not mean that the lease is lost, and Finish checks the lease in any
    // case.
    const auto held = RenewJob(catalog_, running->job(), timing_.wall_now() + timing_.lease);
    if (held && !*held) running->lease_lost_ = true;
  }
}

}  // namespace jankbox::backend
