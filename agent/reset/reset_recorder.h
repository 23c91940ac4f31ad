// Saves what should outlast a reset while the agent records, and makes a window of it after an unclean boot.
//
// The summaries of each second go to the state folder, seldom enough for flash. The last events go to
// reset.memory, if that is set. Only Start waits for a file.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/capture/helper_scheduler.h"
#include "agent/reset/memory_saver.h"
#include "agent/state/persistent_state.h"

namespace jankbox::agent {

class ResetRecorder {
 public:
  struct Parts {
    const config::Settings& settings;
    const DeviceState& device;
    std::string helper_program;
    EventLoop& loop;
    Workers& workers;
    History& history;
    PersistentState& state;
  };

  explicit ResetRecorder(Parts parts) : parts_(std::move(parts)) {}

  // Reads what the last run saved, so call it before recording starts. A file that cannot be used is
  // reported by Describe, and does not stop the agent.
  void Start();
  // Counts the reset that Start found as a capture, or as suppressed. Call it once the server's settings
  // hold.
  void AdmitRecovered();
  std::optional<FrozenWindow> TakeRecovered() { return std::exchange(admitted_, std::nullopt); }
  uint32_t window_count() const { return admitted_ ? 1 : 0; }

  void SaveIfDue(Nanos now, const LiveSources& sources);
  // Call it after every wake-up.
  void CollectHelper();
  // Call it when recording has stopped. Both files are blank once is_busy returns false.
  void Erase();
  bool is_busy() const { return writes_under_way_ > 0 || (memory_ && memory_->is_busy()); }

  void Describe(protocol::AgentStatus& status) const;

 private:
  std::optional<SaveFile> OpenMemory();
  std::optional<RecoveredRun> Recover(const InterruptedRun& run, const std::optional<SaveFile>& memory) const;
  SavedRun DescribeRun(Nanos now) const;
  void WriteSummaries(std::function<Status(SaveFile&)> write);
  void OnSummariesWritten(const Status& written);

  Parts parts_;
  std::vector<uint64_t> pstore_checksums_;
  std::optional<RecoveredRun> recovered_;
  std::optional<FrozenWindow> admitted_;

  std::shared_ptr<SaveFile> summaries_;  // After Start, used by the state folder's worker alone.
  Nanos summaries_due_ = 0;
  int writes_under_way_ = 0;
  std::string summaries_problem_;

  std::optional<MemorySaver> memory_;
  std::string memory_problem_;
  Lifetime lifetime_;
};

}  // namespace jankbox::agent
