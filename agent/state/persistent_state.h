// The cooldown, the daily caps and the running totals: all that triggers keep across restarts.
//
// A day is the last 24 hours of a PersistentClock.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/state/usage_log.h"
#include "base/persistent_clock.h"
#include "base/wire.h"
#include "config/settings.h"
#include "events/window.h"

namespace jankbox::agent {

// The agent's runs on one state folder.
struct Runs {
  std::vector<std::string> lineage;  // As protocol::Health::lineage.
  std::string boot_id;               // Of the latest.
  bool running = false;
  uint64_t unclean_boots = 0;  // The system went down under the agent.
  uint64_t crashes = 0;        // The agent went down alone.
  JB_WIRE_FIELDS(lineage, boot_id, running, unclean_boots, crashes)
};

class PersistentState {
 public:
  // Nothing, if the bytes are damaged.
  static std::optional<PersistentState> Restore(std::string_view saved, const ClockReading& now);
  std::string Save(const ClockReading& now) const;

  // Why a new capture may not start, as a reason to count; empty if it may.
  std::string_view Objection(bool is_report, const config::Settings::Capture& limits, Nanos boot_now) const;
  // A report that shares a window counts against its cap, but is no new bundle.
  void CountCapture(bool is_report, Nanos boot_now, bool new_bundle = true);
  void CountSuppressed(std::string_view reason, const std::string& app);
  void CountFrames(const std::string& app, uint64_t frames);
  void CountRecorded(Nanos duration);
  UsageLog& usage() { return state_.usage; }

  // Counts how the last run ended, unless it called EndRun.
  void BeginRun(std::string id, const std::string& boot_id);
  void EndRun() { state_.runs.running = false; }
  const Runs& runs() const { return state_.runs; }

  // Windows that exist only in the agent's memory. Those that a saved ledger names were lost.
  uint32_t unstaged() const { return state_.unstaged; }
  void set_unstaged(uint32_t count) { state_.unstaged = count; }

  uint32_t CapturesToday(Nanos boot_now) const { return CountRecent(state_.captures, boot_now); }
  const events::Totals& totals() const { return state_.totals; }

 private:
  // The captures of one minute, which all count until a day after the last. So a ledger stays small
  // however high the caps are.
  struct Minute {
    Nanos last = 0;
    uint32_t count = 0;
    JB_WIRE_FIELDS(last, count)
  };

  struct State {
    uint32_t format = 0;
    PersistentClock clock;
    std::vector<Minute> captures;
    std::vector<Minute> reports;
    events::Totals totals;
    uint32_t unstaged = 0;
    Runs runs;
    UsageLog usage;
    JB_WIRE_FIELDS(format, clock, captures, reports, totals, unstaged, runs, usage)
  };

  uint32_t CountRecent(const std::vector<Minute>& minutes, Nanos boot_now) const;
  events::AppTotals* TotalsOf(const std::string& app);

  State state_;
};

}  // namespace jankbox::agent
