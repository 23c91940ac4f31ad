// Writer processes are killed and stopped at random, while the owner resizes and freezes.
// JANKBOX_STRESS_KILLS and JANKBOX_STRESS_SEED make a longer or a different run.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <csignal>
#include <deque>
#include <iostream>
#include <random>

#include "tests/buffer/audit.h"
#include "tests/buffer/both_paths.h"
#include "tests/buffer/cpus.h"
#include "tests/support/results.h"

namespace jankbox::buffer {
namespace {

uint64_t Setting(const char* name, uint64_t otherwise) {
  const char* text = getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

// An object that forked children share.
template <class T, class... Argument>
std::shared_ptr<T> MakeInSharedMemory(Argument... arguments) {
  void* page = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::runtime_error("cannot map a page");
  return {new (page) T(arguments...), [](T* gone) { munmap(gone, sizeof(T)); }};
}

// Puts the owner to sleep at arbitrary instructions, as a busy device would, so that writers get far
// ahead in the middle of a splice or a scan.
class Hiccups {
 public:
  Hiccups() {
    struct sigaction handler {};
    handler.sa_flags = SA_RESTART;
    handler.sa_handler = [](int) {
      const int saved = errno;
      const timespec pause{.tv_nsec = 100 * kMicrosecond};
      nanosleep(&pause, nullptr);
      errno = saved;
      Arm(700);
    };
    sigaction(SIGALRM, &handler, nullptr);
    Arm(700);
  }
  ~Hiccups() {
    signal(SIGALRM, SIG_IGN);
    Arm(0);
  }

 private:
  static void Arm(suseconds_t microseconds) {
    const itimerval once{.it_value = {.tv_usec = microseconds}};
    setitimer(ITIMER_REAL, &once, nullptr);
  }
};

class PoolStress : public OnBothPaths {
 protected:
  static constexpr size_t kWriters = 4;
  // Writers that died this recently are still audited.
  static constexpr size_t kRememberedDead = 32;

  struct Child {
    pid_t pid = 0;
    uint16_t id = 0;
    bool stopped = false;
    std::shared_ptr<Source> source;
  };

  ~PoolStress() override {
    for (const Child& child : children_) {
      kill(child.pid, SIGKILL);
      waitpid(child.pid, nullptr, 0);
    }
  }

  Child Spawn() {
    ++spawned_;
    Child child{.id = static_cast<uint16_t>(spawned_), .source = MakeInSharedMemory<Source>(spawned_)};
    const pid_t parent = getpid();
    child.pid = fork();
    if (child.pid < 0) throw std::runtime_error("cannot fork");
    if (child.pid > 0) return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    const Writer writer(pool_->view(), child.id, GetParam());
    for (uint64_t pairs = 1; child.source->WriteShort(writer) && child.source->WriteLong(writer); ++pairs) {
      if (pairs % 128 == 0 && *calm_) usleep(100);
    }
    _exit(1);
  }

  size_t BlocksHeldBy(uint16_t id) const {
    size_t held = 0;
    for (const uint32_t index : pool_->ring().OldestFirst()) {
      const BlockState state = pool_->view().State(index);
      held += state.kind() == BlockKind::kBusy && state.owner() == id;
    }
    return held;
  }

  void Kill(const Child& child) {
    int status = 0;
    ASSERT_EQ(kill(child.pid, SIGKILL), 0);
    ASSERT_EQ(waitpid(child.pid, &status, 0), child.pid);
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << "a write failed, or a writer crashed";
    written_ += child.source->progress().count;
    kills_ += child.source->progress().count > 0;
    kills_in_a_write_ += child.source->is_writing();
    blocks_freed_ += BlocksHeldBy(child.id);
    pool_->Reclaim([&](uint16_t writer) { return writer == child.id; });
    EXPECT_EQ(BlocksHeldBy(child.id), 0);
    dead_.push_back(child.source->progress());
    if (dead_.size() > kRememberedDead) dead_.pop_front();
  }

  void Disturb() {
    Child& child = children_[random_() % kWriters];
    const uint64_t choice = random_() % 8;
    if (choice < 4) {
      // Killing a writer that has not written yet would only test fork.
      if (child.source->progress().count == 0 && !child.stopped) return;
      Kill(child);
      child = Spawn();
    } else if (choice < 6) {
      child.stopped = !child.stopped;
      ASSERT_EQ(kill(child.pid, child.stopped ? SIGSTOP : SIGCONT), 0);
      stops_ += child.stopped;
    } else {
      ASSERT_TRUE(pool_->Resize((least_blocks_ + random_() % (3 * least_blocks_)) * kBlockBytes));
      ++resizes_;
    }
  }

  void CaptureAndAudit() {
    // At full speed, writers nearly always lap the pool between two rounds.
    *calm_ = random_() % 2 == 0;
    Freezer freezer(*pool_);
    CopiedWindow window;
    std::vector<Progress> before;
    Freezer::Round round;
    for (uint64_t left = 1 + random_() % 3, done = 0; left > 0; --left, ++done) {
      for (int i = 0; i < 4; ++i) Disturb();
      before.assign(dead_.begin(), dead_.end());
      for (const Child& child : children_) before.push_back(child.source->progress());
      round = freezer.Copy(window.Request()).value();
      ++freezes_;
      gaps_ += round.follows_gap;
      joins_ += done > 0 && !round.follows_gap;
    }
    const Findings findings = window.Audit(before, round.complete_since);
    ASSERT_TRUE(findings.sound()) << findings;
    ASSERT_TRUE(pool_->IsIntact());
    checked_ += findings.records;
    owed_ += findings.required;
  }

  // Every block takes new records again, and none is left over off the ring. An rseq lane keeps its block
  // until its own CPU writes, so each CPU does.
  void ExpectTheWholePoolBack() {
    const uint64_t last_of_the_dead = pool_->view().Head().sequence();
    const Writer writer(pool_->view(), 0, GetParam());
    Source source(0);
    for (const uint32_t cpu : AllowedCpus()) {
      const PinnedToCpu pinned(cpu);
      const uint64_t until = pool_->view().Head().sequence() + 2 * pool_->ring().size();
      while (pool_->view().Head().sequence() < until) ASSERT_TRUE(source.WriteShort(writer));
    }
    EXPECT_EQ(pool_->Reclaim([](uint16_t) { return false; }), 0);
    EXPECT_EQ(pool_->ring().OldestFirst().size(), pool_->ring().size());
    for (const uint32_t index : pool_->ring().OldestFirst()) {
      EXPECT_GT(pool_->view().State(index).sequence(), last_of_the_dead) << "block " << index;
    }
  }

  uint64_t Laps() const { return pool_->view().Head().sequence() / (4 * least_blocks_); }

  const uint32_t least_blocks_ = 32 * sysconf(_SC_NPROCESSORS_ONLN);
  const std::unique_ptr<Pool> pool_ = Must(Pool::Create({.bytes = least_blocks_ * kBlockBytes,
                                                         .max_bytes = 4 * least_blocks_ * kBlockBytes,
                                                         .cycle_counter = CycleCounterIsTrusted()}));
  std::mt19937_64 random_{Setting("JANKBOX_STRESS_SEED", 1)};
  const std::shared_ptr<std::atomic<bool>> calm_ = MakeInSharedMemory<std::atomic<bool>>(false);
  std::vector<Child> children_;
  std::deque<Progress> dead_;
  uint32_t spawned_ = 0;
  uint64_t kills_ = 0, kills_in_a_write_ = 0, blocks_freed_ = 0, stops_ = 0, resizes_ = 0;
  uint64_t freezes_ = 0, gaps_ = 0, joins_ = 0, written_ = 0, checked_ = 0, owed_ = 0;
};
JB_ON_BOTH_PATHS(PoolStress);

TEST_P(PoolStress, NoRecordIsTornRepeatedOrMissing) {
  const uint64_t wanted_kills = Setting("JANKBOX_STRESS_KILLS", 1000);
  const auto has_met_every_case = [&] {
    return kills_in_a_write_ >= 50 && (blocks_freed_ >= 10 || !IsAtomic()) && stops_ >= 50 &&
           resizes_ >= 50 && gaps_ >= 10 && joins_ >= 10 && Laps() >= 50 && owed_ >= 1'000'000;
  };
  while (children_.size() < kWriters) children_.push_back(Spawn());
  {
    const Hiccups hiccups;
    while (!HasFailure() &&
           (kills_ < wanted_kills || (!has_met_every_case() && kills_ < 20 * wanted_kills))) {
      CaptureAndAudit();
    }
  }
  for (; !children_.empty(); children_.pop_back()) Kill(children_.back());
  std::cout << kills_ << " kills (" << kills_in_a_write_ << " in a write, " << blocks_freed_
            << " blocks freed), " << stops_ << " stops, " << resizes_ << " resizes, " << freezes_
            << " freezes (" << gaps_ << " after a gap, " << joins_ << " joined), " << Laps() << " laps, "
            << written_ << " records written, " << checked_ << " checked, " << owed_ << " owed\n";
  EXPECT_TRUE(has_met_every_case());
  ExpectTheWholePoolBack();
}

}  // namespace
}  // namespace jankbox::buffer
