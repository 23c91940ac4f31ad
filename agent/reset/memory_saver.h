// Keeps the last window in reset.memory. A thread of its own does the writing, and needs no disk.
//
// Records hold only numbers, so they are saved as they are, every second. The agent cannot make pseudonyms,
// so it has `jankbox mask` do that whenever its text has changed. If the disk hangs, that helper may not
// start, and only names that are newer than the hang are missing.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/capture/history.h"
#include "agent/capture/pool_manager.h"
#include "agent/reset/saved_run.h"
#include "agent/runtime/helper_process.h"
#include "agent/sources/system_recorder.h"
#include "agent/state/device_state.h"
#include "buffer/freezer.h"

namespace jankbox::agent {

// The parts of a recording that a save reads. The kernel's rings must just have been drained.
struct LiveSources {
  PoolManager& pool;
  SystemRecorder& system;
  std::function<void(events::Window&)> describe;  // Adds the device and its apps, with raw text.
};

class MemorySaver {
 public:
  struct Parts {
    const config::Settings& settings;
    const DeviceState& device;
    const std::string& helper_program;
    EventLoop& loop;
    Worker& spawner;
    const History& history;
  };

  MemorySaver(Parts parts, SaveFile file, std::string run_id);

  // A save that is still being written puts off the next.
  bool is_due(Nanos now) const { return writes_under_way_ == 0 && now >= due_; }
  // Adds the events up to the end of the run's window, and saves it.
  void Save(SavedRun run, const LiveSources& sources);
  // Call it after every wake-up.
  void CollectHelper();
  // Call it when the pool has gone.
  void Erase();

  bool is_busy() const { return writes_under_way_ > 0 || helper_; }
  // Empty while saves succeed.
  const std::string& problem() const { return blocks_problem_.empty() ? text_problem_ : blocks_problem_; }

 private:
  // What has been saved of one pool.
  struct Progress {
    uint64_t pool_id;
    buffer::Freezer freezer;
    Nanos begin;
    Nanos copied_until;
    Nanos complete_since = 0;
    std::deque<SavedBlocks> blocks;
    Nanos text_due = 0;
    uint64_t text_checksum = 0;
    std::vector<std::string> kernel_events;
    std::vector<std::string> missing;
  };

  std::optional<std::string> CopyNewBlocks(Progress& progress, PoolManager& pool, Nanos now) const;
  void MaskTextIfChanged(Progress& progress, const LiveSources& sources);
  Result<std::vector<Fd>> MakeHelperFiles(std::string_view raw_text);
  Status SaveMaskedText(const protocol::HelperReport& report);
  void Write(std::function<Status(SaveFile&)> write, std::string& problem);

  Parts parts_;
  std::shared_ptr<SaveFile> file_;  // Used by the writer alone.
  const uint64_t ring_bytes_;
  const std::string run_id_;
  Worker writer_;
  int writes_under_way_ = 0;
  Nanos due_ = 0;
  uint64_t ring_position_ = 0;
  std::optional<Progress> progress_;

  std::optional<HelperProcess> helper_;
  uint64_t helper_pool_id_ = 0;
  Fd masked_text_;

  std::string blocks_problem_;
  std::string text_problem_;
  Lifetime lifetime_;
};

}  // namespace jankbox::agent
