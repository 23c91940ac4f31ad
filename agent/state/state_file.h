// Keeps the ledger on disk, without the main thread ever waiting for that.
#pragma once

#include <string>

#include "agent/runtime/worker.h"
#include "agent/state/persistent_state.h"

namespace jankbox::agent {

class StateFile {
 public:
  // A damaged file is reported, and the ledger starts anew.
  StateFile(const std::string& state_dir, std::string boot_id, Worker& writer);

  PersistentState& ledger() { return ledger_; }

  // A capture and its staging are saved at once. Counts alone wait a little, and totals alone longer, to
  // spare the flash.
  void SaveIfDue(Nanos now);
  // Whether or not an earlier write is still under way.
  void Save(Nanos now, const Task& after = {});
  // Whether this run of the agent is on disk.
  bool has_saved() const { return has_saved_; }

 private:
  ClockReading ReadClocks() const { return {boot_id_, BootNow(), WallNow()}; }

  std::string path_;
  std::string boot_id_;
  Worker& writer_;
  PersistentState ledger_;
  events::Totals saved_;
  uint32_t saved_unstaged_ = 0;
  Nanos saved_at_ = 0;
  int writes_under_way_ = 0;
  bool failing_ = false;
  bool has_saved_ = false;
  Lifetime lifetime_;
};

}  // namespace jankbox::agent
