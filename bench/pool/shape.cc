// The "shape" trial: a phone's load on one real CPU. Each simulated core is a lane of the real pool, with
// real threads. They take turns by a random schedule, so the lanes' rates hold however busy the machine is.
#include <semaphore.h>

#include <atomic>
#include <random>
#include <thread>

#include "bench/cpus.h"
#include "bench/pool/survival.h"
#include "bench/pool/trials.h"

namespace jankbox::bench {
namespace {

constexpr uint32_t kThreadsPerLane = 30;
constexpr uint32_t kLongestBurst = 31;
constexpr uint64_t kPoolRecords = kBTracePoolBytes / kRecordBytes;
constexpr int kShapeSnapshots = 20;

// libstdc++'s semaphore spins and yields before it sleeps, which is slow with hundreds of threads.
class Semaphore {
 public:
  Semaphore() { sem_init(&semaphore_, 0, 0); }
  void Post() { sem_post(&semaphore_); }
  void Wait() {
    while (sem_wait(&semaphore_) != 0) {
    }
  }

 private:
  sem_t semaphore_;
};

class SimulatedPhone {
 public:
  SimulatedPhone(const buffer::PoolView& pool, buffer::WritePath path, std::span<const double> rates)
      : pick_lane_(rates.begin(), rates.end()), turns_(rates.size() * kThreadsPerLane) {
    for (uint32_t thread = 0; thread < turns_.size(); ++thread) {
      threads_.emplace_back(&SimulatedPhone::TakeTurns, this,
                            buffer::Writer(pool, 1, path, thread / kThreadsPerLane), thread);
    }
  }
  ~SimulatedPhone() {
    stopping_ = true;
    for (Semaphore& turn : turns_) turn.Post();
  }

  // Returns once at least so many more events are written, and no thread is writing.
  void Run(uint64_t events) {
    schedule_.clear();
    uint64_t planned = 0;
    while (planned < events) {
      schedule_.push_back(
          {static_cast<uint32_t>(pick_lane_(random_) * kThreadsPerLane + Below(kThreadsPerLane)),
           1 + Below(kLongestBurst)});
      planned += schedule_.back().events;
    }
    lane_by_stamp_.resize(lane_by_stamp_.size() + planned);
    next_burst_ = 0;
    unfinished_ = schedule_.size();
    turns_[schedule_.front().thread].Post();
    finished_.Wait();
  }

  std::span<const uint8_t> lane_by_stamp() const { return lane_by_stamp_; }

 private:
  struct Burst {
    uint32_t thread;
    uint32_t events;
  };

  uint32_t Below(uint32_t limit) { return random_() % limit; }

  void TakeTurns(const buffer::Writer& writer, uint32_t thread) {
    for (turns_[thread].Wait(); !stopping_; turns_[thread].Wait()) {
      const size_t burst = next_burst_++;
      // Waking the next thread first lets it preempt this one.
      if (burst + 1 < schedule_.size()) turns_[schedule_[burst + 1].thread].Post();
      for (uint32_t i = 0; i < schedule_[burst].events; ++i) {
        const uint64_t stamp = next_stamp_++;
        lane_by_stamp_[stamp] = thread / kThreadsPerLane;
        WriteCounter(writer, thread, stamp, writer.Now());
      }
      if (--unfinished_ == 0) finished_.Post();
    }
  }

  std::mt19937 random_;
  std::discrete_distribution<uint32_t> pick_lane_;
  std::vector<Burst> schedule_;
  std::vector<uint8_t> lane_by_stamp_;
  size_t next_burst_ = 0;  // Belongs to the thread that was woken last.
  std::atomic<size_t> unfinished_ = 0;
  std::atomic<uint64_t> next_stamp_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<Semaphore> turns_;
  Semaphore finished_;
  std::vector<std::jthread> threads_;
};

}  // namespace

Status RunShape(buffer::WritePath path, std::span<const double> rates) {
  // A writer's lane is its first lane plus its CPU.
  if (!PinTo(0)) return FailErrno("cannot run on CPU 0");
  const auto pool = JB_TRY(buffer::Pool::Create({.bytes = kBTracePoolBytes,
                                                 .max_bytes = kBTracePoolBytes,
                                                 .cycle_counter = buffer::CycleCounterIsTrusted(),
                                                 .lanes = static_cast<uint32_t>(rates.size())}));
  SimulatedPhone phone(pool->view(), path, rates);
  phone.Run(2 * kPoolRecords);
  for (int snapshot = 0; snapshot < kShapeSnapshots; ++snapshot) {
    phone.Run(kPoolRecords / 7);
    const std::span<const uint8_t> lanes = phone.lane_by_stamp();
    PrintSurvival("pool", ValuesIn(*pool), lanes.size(), kBTracePoolBytes);
    PrintSurvival("rings", ValuesInPerCoreRings(lanes, rates.size(), kBTracePoolBytes), lanes.size(),
                  kBTracePoolBytes);
  }
  return {};
}

}  // namespace jankbox::bench
