#include "agent/sources/system_recorder.h"

#include <unistd.h>

#include "agent/sources/device/system_spec.h"
#include "agent/sources/proc/thread_sampler.h"
#include "base/log.h"

namespace jankbox::agent {
namespace {

// After this, a first sweep that is stuck no longer holds up the kernel's events.
constexpr Nanos kFirstSweepTimeout = 2 * kSecond;

}  // namespace

SystemRecorder::SystemRecorder(const config::Settings& settings, std::vector<uint32_t> devices,
                               EventLoop& loop, Workers& workers, RecordSink& sink,
                               KernelDecoder::RequestObserver on_request, Purpose purpose)
    : devices_(std::move(devices)),
      scoped_(settings.scope.process_tree != 0),
      loop_(loop),
      workers_(workers),
      sink_(sink),
      tasks_(texts_, sink, scoped_),
      decoder_(sink, tasks_, std::move(on_request)),
      sampler_(std::make_shared<ProcessSampler>(settings.scope.process_tree)),
      started_at_(MonoNow()) {
  StartKernel(settings, purpose);
  for (const std::string& sentence : missing_) LogLine(sentence);
  SampleEverything();
}

void SystemRecorder::StartKernel(const config::Settings& settings, Purpose purpose) {
  const bool session = purpose == Purpose::kIoSession;
  using Started = Result<std::unique_ptr<KernelSource>>;
  const KernelSource::Options options{
      settings.kernel.tracefs, settings.agent.instance, settings.kernel.buffer_size, devices_, session,
      settings.kernel.trace_fs};
  Started started = settings.kernel.enabled
                        ? KernelSource::Start(options, decoder_)
                        : Started(Fail("{}", session ? "tracing is turned off" : "kernel.enabled is false"));
  if (started) {
    kernel_ = std::move(*started);
    missing_ = kernel_->missing();
  } else if (session) {
    missing_ = {Format("Recording snapshots only, with no block or file I/O: {}.", started.error().message)};
  } else {
    missing_ = {Format("Block I/O and scheduling are not recorded, only apps and /proc: {}.",
                       started.error().message)};
  }
}

void SystemRecorder::WatchKernelRings() {
  if (!kernel_ || !ready_) return;
  // The set of rings changes as CPUs go on and off line.
  const std::vector<int> rings = kernel_->descriptors();
  if (!ring_watches_.empty() && rings == watched_rings_) return;
  ring_watches_.clear();
  watched_rings_ = rings;
  for (const int fd : rings) {
    ring_watches_.push_back(loop_.OnReadable(fd, [this] {
      kernel_->Drain();
      // Each wake-up causes events, which would cause further wake-ups. So stop watching until the next tick.
      idle_wakeups_ = kernel_->was_worth_waking() ? 0 : idle_wakeups_ + 1;
      if (idle_wakeups_ > ring_watches_.size()) ring_watches_.clear();
    }));
  }
}

Nanos SystemRecorder::DrainKernel() { return kernel_ && ready_ ? kernel_->Drain() : MonoNow(); }

events::Counts SystemRecorder::Tick(Nanos now) {
  ready_ |= now - started_at_ > kFirstSweepTimeout;
  WatchKernelRings();
  if (!sweeping_ && now - swept_at_ >= events::kSampleInterval) {
    // Lost events may have been forks and exits, and only a sweep of every thread makes up for those.
    StartSweep(decoder_.lost_count() != lost_at_sweep_);
  }
  return Expire(now);
}

events::Counts SystemRecorder::Finish() {
  const Nanos now = MonoNow();
  if (decoder_.files() != nullptr) decoder_.files()->Abandon(now);
  return Expire(now);
}

events::Counts SystemRecorder::Expire(Nanos now) {
  decoder_.requests().Expire(now);
  decoder_.dirty_pages().Expire(now);
  events::Counts lost = decoder_.requests().TakeAnomalies();
  if (decoder_.files() != nullptr) decoder_.files()->Expire(now, lost);
  return lost;
}

void SystemRecorder::SampleEverything() {
  everything_wanted_ = sweeping_;
  if (!sweeping_) StartSweep(true);
}

void SystemRecorder::StartSweep(bool everything) {
  swept_at_ = MonoNow();
  if (everything) lost_at_sweep_ = decoder_.lost_count();
  sweeping_ = workers_.process_sweeps.Run(
      lifetime_.token,
      [sampler = sampler_, everything, descendants = tasks_.ScopedProcesses(), devices = devices_] {
        Sweep sweep = sampler->Take(everything, descendants);
        return std::pair(std::move(sweep),
                         everything ? std::optional(ReadSystemSpec(devices)) : std::nullopt);
      },
      [this](const auto& result) {
        if (result.second) spec_ = *result.second;
        FinishSweep(result.first);
      });
}

void SystemRecorder::FinishSweep(const Sweep& sweep) {
  const Nanos drained = DrainKernel();
  tasks_.Reconcile(sweep);
  if (on_sweep_) on_sweep_(sweep, drained);
  decoder_.SetClockPolicies(sweep.clocks);
  WriteProcessSamples(sweep, texts_, sink_);
  sweeping_ = false;
  ready_ = true;
  WatchKernelRings();
  if (everything_wanted_) SampleEverything();
}

void SystemRecorder::SampleFrozenApp(uint32_t pid) {
  const auto scope = scoped_ ? std::optional(tasks_.ScopedProcesses()) : std::nullopt;
  const bool started = workers_.frozen_threads.Run(
      lifetime_.token, [pid, scope] { return SampleWithOwners(pid, scope); },
      [this](const std::vector<FrozenProcess>& processes) {
        --inspections_;
        for (const FrozenProcess& process : processes) WriteThreadSamples(process, texts_, sink_);
      });
  if (started) ++inspections_;
}

void SystemRecorder::RecordPendingIo(Nanos time, RecordSink& sink) {
  decoder_.requests().ForEachInFlight(time, [&](const events::PairedRequest& paired) {
    sink.Write(events::RequestPending{paired.request}, time);
  });
  for (const events::PagesDirtied& entry : decoder_.dirty_pages().entries()) {
    if (entry.first <= time) sink.Write(entry, time);
  }
}

void SystemRecorder::Describe(events::Window& window) {
  if (kernel_) window.kernel_events = kernel_->enabled();
  window.missing = missing_;
  window.agent_pid = getpid();
  window.tasks = tasks_.Inventory();
  window.texts = texts_.Copy();
  window.system = spec_;
}

void SystemRecorder::Describe(protocol::AgentStatus& status) const {
  status.kernel = kernel_ != nullptr;
  status.kernel_events = decoder_.event_count();
  status.kernel_lost_events = decoder_.lost_count();
  status.missing = missing_;
}

}  // namespace jankbox::agent
