// A glitch is a moment that deserves a capture, such as a late frame, a freeze or a slow request.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/wire.h"
#include "events/records.h"

namespace jankbox::events {

// Counts by reason, such as of what was lost or suppressed. Reasons are snake_case.
using Counts = std::map<std::string, uint64_t>;

// The agent saves these numbers in its state file, so those up to kReset must not change.
enum class GlitchKind : uint8_t {
  kJank,
  kFreeze,
  kSlowIo,
  kSystemStall,
  kReport,
  kCrash,
  kOomKill,
  kSlowFrames,
  kReset,
  // No trigger fires these. The analysis finds them in the window of a glitch that has no app thread.
  kLateFrame,
  kThreadStall,
  kSlowRequest,
};
JB_ENUM_NAMES(GlitchKind, "jank", "freeze", "slow_io", "system_stall", "report", "crash", "oom_kill",
              "slow_frames", "reset", "late_frame", "thread_stall", "slow_request")

// What a trigger saw. Members that do not apply to the kind stay zero or empty.
struct Glitch {
  GlitchKind kind{};
  Nanos at = 0;  // When it passed its threshold or ended late; for a report, the moment meant. In the window.
  Nanos start = 0;  // The frame's intended start, the last heartbeat, or the request's issue.
  Nanos end = 0;    // While it is ongoing, the last moment at which it was seen.
  bool ongoing = false;

  std::string app;  // As given to jankbox_open.
  std::string app_version;
  ClientId client = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;    // The thread that began the frame, missed its heartbeat or submitted the request.
  uint64_t frame = 0;  // Zero for a missed heartbeat.
  Nanos budget = 0;    // The frame's budget or the heartbeat's timeout.

  uint32_t device = 0;
  std::string note;
  std::string signal;  // Such as "SIGSEGV", for an app that died.

  JB_WIRE_FIELDS(kind, at, start, end, ongoing, app, app_version, client, pid, tid, frame, budget, device,
                 note, signal)
};

// Returns whether a glitch of this kind ends an app or the device at one moment, and so has no length.
inline bool IsMomentary(const OpenEnum<GlitchKind>& kind) {
  return kind == GlitchKind::kCrash || kind == GlitchKind::kOomKill || kind == GlitchKind::kReset;
}

// A glitch is as severe as it is long. Reports and the kinds that have no length outrank all others.
inline Nanos SeverityOf(const Glitch& glitch) {
  if (glitch.kind == GlitchKind::kReport || IsMomentary(glitch.kind)) return kNever;
  return std::clamp<Nanos>(glitch.end - glitch.start, 0, kNever);
}

constexpr bool IsMuchWorse(Nanos severity, Nanos other) { return severity - other > other; }

}  // namespace jankbox::events
