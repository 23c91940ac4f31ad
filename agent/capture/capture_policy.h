// Decides what is kept: which glitches get a window, why the others do not, and when a window closes.
//
// The policy reads no clock, draws no random number and does no I/O. CaptureScheduler passes those in and
// carries out the decisions. At most one window is open, and glitches that come meanwhile share it.
//
// A glitch takes two calls, because only copying a window shows whether it fits in memory. Decide changes
// nothing. The caller copies what the decision's plan needs, and then calls Commit exactly once.
#pragma once

#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "agent/capture/history.h"
#include "agent/capture/window_plan.h"
#include "agent/state/persistent_state.h"

namespace jankbox::agent {

class CapturePolicy {
 public:
  static constexpr size_t kMaxGlitchesInWindow = 256;

  struct Time {
    Nanos mono = 0;  // The clock of glitches and windows.
    Nanos boot = 0;  // The clock of the cooldown and the caps.
  };

  struct Candidate {
    events::Glitch glitch;
    std::optional<double> random;  // In [0, 1), for capture.sampling. If absent, sampling does not apply.
    Nanos oldest_in_pool = 0;      // Where a report's window begins.
    bool was_held = false;         // The glitch has already been counted as suppressed.
  };

  enum class Action : uint8_t {
    kOpen,
    kJoin,
    kSuppress,
    // Suppress the glitch, but judge it again for as long as it goes on. Every freeze is equally short when
    // it fires, so otherwise a brief one would hide a deadlock.
    kHold,
  };

  struct Decision {
    Action action;
    std::string_view reason;         // For kSuppress and kHold.
    std::optional<WindowPlan> plan;  // For kOpen and kJoin: the window with the glitch in it.
  };

  enum class WindowAction : uint8_t { kWait, kCopy, kClose };

  // The arguments must outlive the policy. The settings may change between calls.
  CapturePolicy(const config::Settings::Capture& settings, PersistentState& state, History& history)
      : settings_(settings), state_(state), history_(history) {}

  Decision Decide(const Candidate& candidate, Time now) const;
  // Returns the decision that replaces kOpen when the new window does not fit in memory.
  Decision OutOfMemory(const events::Glitch& glitch) const { return Refuse(glitch, "capture_memory"); }
  // Adopts the decision's plan or holds the glitch, and counts the outcome.
  void Commit(const Candidate& candidate, const Decision& decision, Time now);

  // Takes a later state of a known glitch.
  void Revise(const events::Glitch& glitch);
  // Returns the held glitches that the limits now allow, and drops the others that have ended. Decide and
  // Commit each of them again.
  std::vector<Candidate> TakeHeld(Time now);

  const std::optional<WindowPlan>& window() const { return window_; }
  bool IsDue(Nanos now) const { return window_ && now >= window_->end(); }
  // `sampling` says that /proc is still being read, and `at_risk` that writers may soon overwrite the window.
  WindowAction CheckWindow(Nanos now, bool sampling, bool at_risk) const;
  Nanos NextCheck(Nanos now) const;
  void OnWindowClosed() { window_.reset(); }

  // Returns how many more bytes may be copied for `plan`, while windows already hold `held_bytes`.
  uint64_t MemoryLeft(const WindowPlan& plan, uint64_t held_bytes, uint64_t pool_bytes);

 private:
  std::string_view FindLimit(const events::Glitch& glitch, Time now) const;
  Decision Refuse(const events::Glitch& glitch, std::string_view reason) const;

  const config::Settings::Capture& settings_;
  PersistentState& state_;
  History& history_;
  std::optional<WindowPlan> window_;
  Nanos opened_ = 0;  // When the latest window opened, on the clock of the caps.
  std::vector<events::Glitch> held_;
  // The kept glitches that had not ended, each with the time at which its window opened.
  std::deque<std::pair<events::Glitch, Nanos>> growing_;
  uint64_t largest_pool_ = 0;
};

}  // namespace jankbox::agent
