// The kernel's top-level trace buffer, which is where trace_marker writes. It is everybody's, so the agent
// borrows it: only while no other tracer uses it, and only once a file in the state folder says how to put it
// back. That file outlives a killed agent.
#pragma once

#include <cstdint>
#include <string>

#include "agent/sources/ftrace/event_format.h"
#include "base/fd.h"
#include "base/result.h"

namespace jankbox::agent {

class TopLevelBuffer {
 public:
  struct Options {
    std::string tracefs;
    std::string state_dir;
    std::string boot_id;
    uint64_t bytes_per_cpu = 0;
    uint64_t tags = 0;
  };
  struct Loan {
    PageFormat page;
    EventFormat marker;
    std::string tags_problem;  // Markers are still read, in case something else turns the tags on.
  };

  explicit TopLevelBuffer(Options options) : options_(std::move(options)) {}

  // These two may block. Both fail with EBUSY, and change nothing, while another tracer has the buffer.
  // It comes empty, running and on CLOCK_MONOTONIC.
  Result<Loan> Borrow();
  // Also for what an earlier agent borrowed. With nothing borrowed, it does not look at tracefs.
  Status GiveBack();

  // The rest is for between those two.
  int folder() const { return tracefs_.get(); }
  bool IsRunningOnOurClock() const;
  // It takes a lock in the kernel, so ask only with a reason.
  bool HasEventsEnabled() const;

 private:
  Status Lock();
  Status Restore();
  Result<Loan> Configure();
  bool IsAnothers() const;
  bool HoldsEntries() const;
  Result<std::string> ReadSetting(const std::string& file) const;
  bool SettingIs(const std::string& file, std::string_view value) const;
  Status WriteSetting(const std::string& file, const std::string& value) const;
  std::string note_path() const { return options_.state_dir + "/atrace"; }

  Options options_;
  Fd tracefs_;
  Fd lock_;  // Keeps other agents out.
};

}  // namespace jankbox::agent
