// Records the system into the pool: the kernel's events where ftrace can be had, and /proc either way.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "agent/runtime/event_loop.h"
#include "agent/runtime/worker.h"
#include "agent/sources/ftrace/kernel_source.h"
#include "agent/sources/proc/process_sampler.h"
#include "config/settings.h"
#include "events/window.h"
#include "protocol/agent_messages.h"

namespace jankbox::agent {

class SystemRecorder {
 public:
  enum class Purpose : uint8_t {
    kGlitches,
    kIoSession,  // For `jankbox record`, which needs no scheduling.
  };

  // All that it is given by reference must outlive it.
  SystemRecorder(const config::Settings& settings, std::vector<uint32_t> devices, EventLoop& loop,
                 Workers& workers, RecordSink& sink, KernelDecoder::RequestObserver on_request,
                 Purpose purpose = Purpose::kGlitches);

  // The kernel's events wait in their rings until /proc has told who was there before them.
  bool ready() const { return ready_; }

  // Moves the kernel's events into the pool, and returns the moment that it got up to.
  Nanos DrainKernel();
  // Samples /proc when that is due, and tidies up. Returns what could not be paired.
  events::Counts Tick(Nanos now);

  // After the last drain. Writes the accesses to files that have not ended, and returns as Tick does.
  events::Counts Finish();

  void SampleEverything();
  void SampleFrozenApp(uint32_t pid);
  bool is_sampling() const { return sweeping_ || inspections_ > 0; }

  // It is told of each sweep of /proc, once tasks() has taken in that and the kernel's events up to
  // `drained`.
  using SweepObserver = std::function<void(const Sweep&, Nanos drained)>;
  void set_sweep_observer(SweepObserver observer) { on_sweep_ = std::move(observer); }
  const TaskTable& tasks() const { return tasks_; }
  const events::RequestPairer& requests() { return decoder_.requests(); }
  // The requests in flight, and who has dirtied pages.
  void RecordPendingIo(Nanos time);

  TaskTable& tasks() { return tasks_; }
  const TextTable& texts() const { return texts_; }

  void Describe(events::Window& window);
  void Describe(protocol::AgentStatus& status) const;

 private:
  void StartKernel(const config::Settings& settings, Purpose purpose);
  events::Counts Expire(Nanos now);
  void WatchKernelRings();
  void StartSweep(bool everything);
  void FinishSweep(const Sweep& sweep);

  std::vector<uint32_t> devices_;
  bool scoped_;
  EventLoop& loop_;
  Workers& workers_;
  RecordSink& sink_;
  TextTable texts_;
  TaskTable tasks_;
  KernelDecoder decoder_;
  std::unique_ptr<KernelSource> kernel_;
  std::vector<EventLoop::Watch> ring_watches_;
  std::vector<int> watched_rings_;
  size_t idle_wakeups_ = 0;
  std::vector<std::string> missing_;

  std::shared_ptr<ProcessSampler> sampler_;  // Used by its worker alone.
  SweepObserver on_sweep_;
  events::SystemSpec spec_;
  Nanos started_at_;
  Nanos swept_at_ = 0;
  uint64_t lost_at_sweep_ = 0;
  bool ready_ = false;
  bool sweeping_ = false;
  bool everything_wanted_ = false;
  int inspections_ = 0;
  Lifetime lifetime_;
};

}  // namespace jankbox::agent
