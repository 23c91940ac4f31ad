#include "backend/catalog/tables/jobs.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <latch>

#include "backend/catalog/tables/audit.h"
#include "backend/jobs/worker_pool.h"
#include "tests/backend/routes_fixture.h"

namespace jankbox::backend {
namespace {

class Jobs : public testing::Test {
 protected:
  std::unique_ptr<Catalog> Open() { return Must(backends_.OpenCatalog()); }
  std::optional<Job> ClaimAt(Nanos now) { return Must(ClaimJob(*catalog_, "work", {now, 10, 3})); }
  std::vector<Job> All() { return Must(SelectJobs(*catalog_, "ORDER BY id", {})); }

  template <class Condition>
  static void Await(Condition holds) {
    for (const Nanos deadline = MonoNow() + 2 * kMinute; !holds(); usleep(2000))
      ASSERT_LT(MonoNow(), deadline);
  }

  const TestBackends backends_;
  const std::unique_ptr<Catalog> catalog_ = Open();
  const WorkerTiming quick_{.idle_poll = kMillisecond};
};

TEST_F(Jobs, ALeaseExcludesOthersUntilItRunsOut) {
  Must(EnqueueJob(*catalog_, {.kind = "work", .due = 100}));
  Must(EnqueueJob(*catalog_, {.kind = "other"}));
  EXPECT_FALSE(ClaimAt(99));
  const Job first = ClaimAt(100).value();
  EXPECT_FALSE(ClaimAt(109));
  EXPECT_TRUE(Must(RenewJob(*catalog_, first, 120)));
  EXPECT_FALSE(ClaimAt(119));
  const Job second = ClaimAt(120).value();
  EXPECT_FALSE(Must(FinishJob(*catalog_, first)));
  EXPECT_TRUE(Must(FinishJob(*catalog_, second)));
  EXPECT_FALSE(ClaimAt(1000));
}

TEST_F(Jobs, OneThatKeepsKillingItsServerIsSetAside) {
  Must(EnqueueJob(*catalog_, {.kind = "work", .payload = "poison"}));
  for (const Nanos now : {0, 10, 20}) EXPECT_TRUE(ClaimAt(now));
  Must(EnqueueJob(*catalog_, {.kind = "work", .payload = "sound", .due = 31}));
  EXPECT_EQ(ClaimAt(31).value().payload, "sound");
  EXPECT_TRUE(All()[0].set_aside);
  EXPECT_THAT(All()[0].problem, testing::HasSubstr("died"));
  const JobCounts counts = Must(CountJobs(*catalog_, 32)).at(0);
  EXPECT_EQ(std::tuple(counts.waiting, counts.running, counts.set_aside), std::tuple(0, 1, 1));
  EXPECT_EQ(Must(RetryJobs(*catalog_, std::nullopt, 32)), 1);
  EXPECT_EQ(ClaimAt(32).value().payload, "poison");
}

using JobsOfBundles = RoutesFixture;

TEST_F(JobsOfBundles, ComeAndGoWithTheBundleAndCanStartAfresh) {
  Patch(Create(bundle_), 0, bundle_);
  const Job job = Must(ClaimJob(*catalog_, kAnalyzeJob, {++now_, kMinute, 3})).value();
  EXPECT_EQ(job.bundle, Stored().at(0).sequence);
  Must(EnqueueJob(*catalog_, {kAnalyzeJob, job.bundle}));
  EXPECT_FALSE(Must(FinishJob(*catalog_, job)));
  EXPECT_EQ(Must(SelectJobs(*catalog_, "", {})).size(), 1);
  Must(catalog_->Change("DELETE FROM bundles"));
  EXPECT_EQ(Must(SelectJobs(*catalog_, "", {})).size(), 0);
}

TEST_F(Jobs, TwoServersStoreEachResultOnce) {
  constexpr size_t kCount = 40;
  for (size_t number = 0; number < kCount; ++number)
    Must(EnqueueJob(*catalog_, {.kind = "work", .payload = std::to_string(number)}));
  const auto noting = [](Catalog& catalog) {
    const auto run = [&catalog](RunningJob& running) -> Status {
      if (running.job().attempts == 1 && running.job().id % 5 == 0) return Fail("not yet");
      return running.Finish([&] { return RecordAction(catalog, {}, "done", running.job().payload); });
    };
    return JobKind{.name = "work", .run = run, .workers = 2, .max_backoff = kMillisecond};
  };
  const std::unique_ptr<Catalog> other = Open();
  const WorkerPool one(*catalog_, {noting(*catalog_)}, quick_);
  const WorkerPool two(*other, {noting(*other)}, quick_);
  Await([&] { return All().empty(); });
  EXPECT_EQ(Must(catalog_->Number("SELECT COUNT(*) FROM audit_log")), kCount);
  EXPECT_EQ(Must(catalog_->Number("SELECT COUNT(DISTINCT subject) FROM audit_log")), kCount);
}

TEST_F(Jobs, RepeatedFailureSetsOneAside) {
  Must(EnqueueJob(*catalog_, {.kind = "work"}));
  const auto fail = [](RunningJob&) -> Status { throw std::runtime_error("a fit"); };
  const WorkerPool pool(*catalog_, {{.name = "work", .run = fail, .max_backoff = kMillisecond}}, quick_);
  Await([&] { return All().at(0).set_aside; });
  EXPECT_EQ(All()[0].attempts, 5);
  EXPECT_EQ(All()[0].problem, "it threw a fit");
}

TEST_F(Jobs, AnOutageUsesUpNoAttempts) {
  Must(EnqueueJob(*catalog_, {.kind = "work"}));
  std::atomic<int> runs = 0;
  const auto run = [&](RunningJob&) { return ++runs < 5 ? Error{"the store is away", kOutage} : Status(); };
  const WorkerPool pool(*catalog_, {{.name = "work", .run = run, .max_attempts = 2}},
                        {.idle_poll = kMillisecond, .pause_after_outage = kMillisecond});
  Await([&] { return All().empty(); });
  EXPECT_EQ(runs, 5);
}

TEST_F(Jobs, LongWorkKeepsItsLeaseAndStoppingGivesItBack) {
  Must(EnqueueJob(*catalog_, {.kind = "work"}));
  std::latch started(1);
  const auto linger = [&](RunningJob& running) -> Status {
    started.count_down();
    while (running.KeepGoing()) usleep(1000);
    return Fail("stopped");
  };
  {
    const WorkerPool pool(*catalog_, {{.name = "work", .run = linger}}, {.lease = 40 * kMillisecond});
    started.wait();
    const Nanos first_expiry = All().at(0).due;
    Await([&] { return All().at(0).due > first_expiry; });
  }
  EXPECT_EQ(All().at(0).attempts, 0);
  EXPECT_EQ(All()[0].lease, "");
}

}  // namespace
}  // namespace jankbox::backend
