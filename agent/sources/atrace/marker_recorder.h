// Records atrace markers for as long as it lives. It borrows the top-level trace buffer for that, steps aside
// when another tracer takes it, and comes back when that one is done.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/capture/history.h"
#include "agent/capture/pool_manager.h"
#include "agent/runtime/worker.h"
#include "agent/sources/atrace/marker_apps.h"
#include "agent/sources/atrace/top_level_buffer.h"
#include "agent/sources/ftrace/ring_reader.h"
#include "agent/state/device_state.h"
#include "agent/state/persistent_state.h"

namespace jankbox::agent {

// Puts back what a killed agent had changed, whatever the settings are now.
void GiveBackLeftovers(const config::Settings& settings, const DeviceState& device, Worker& state_files);

class MarkerRecorder : private RingConsumer, private MarkerApps::Host {
 public:
  struct Parts {
    const config::Settings& settings;
    const DeviceState& device;
    Worker& state_files;  // One worker keeps each borrowing behind the giving back before it.
    PoolManager& pool;
    const TaskTable& tasks;
    const SuspendTracker& suspends;
    History& history;
    PersistentState& ledger;
    GlitchQueue& news;
  };

  explicit MarkerRecorder(const Parts& parts);
  ~MarkerRecorder() override;

  // It has the buffer, or knows why not.
  bool ready() const { return ready_; }

  // Moves markers into the pool, and looks for freezes. Drain the kernel's events first, which tell whose
  // each thread is, and give the moment that they got up to.
  void Drain(Nanos until);
  void Follow(const Sweep& sweep, Nanos until);
  void ForgetApps() { apps_.Clear(MonoNow()); }

  void Describe(events::Window& window) const;
  void Describe(protocol::AgentStatus& status) const;

 private:
  void OnEvent(uint16_t cpu, Nanos time, RawEvent event) override;
  void OnLoss(uint16_t cpu, Nanos since, Nanos until, uint64_t events) override;
  events::ClientId DrawClientId() override { return parts_.pool.DrawClientId(); }
  bool HasEnded(uint32_t pid, uint32_t tid) override;
  void CountFrame(const std::string& app, Nanos duration, Nanos end) override;
  void CountLoss(std::string_view reason, uint64_t count, Nanos time) override;

  void Borrow();
  Status StartReading(const Result<TopLevelBuffer::Loan>& loan);
  void StepAside(Nanos now);
  void SetMissing(const std::string& sentence);

  Parts parts_;
  MarkerApps apps_;
  std::shared_ptr<TopLevelBuffer> buffer_;  // The worker's alone, except while there is a reader.
  std::optional<RingReader> reader_;
  uint16_t marker_type_ = 0;
  Field type_, tid_, text_;
  bool saw_other_event_ = false;
  bool ready_ = false;
  Nanos drained_until_ = 0;
  Nanos borrow_at_ = kNever;
  std::string missing_;
  Lifetime lifetime_;
};

}  // namespace jankbox::agent
