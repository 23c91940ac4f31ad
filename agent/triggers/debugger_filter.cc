#include "agent/triggers/debugger_filter.h"

#include <algorithm>

namespace jankbox::agent {
namespace {

// A glitch may have ended this long before its trigger says so.
constexpr Nanos kEndReportDelay = 500 * kMillisecond;

}  // namespace

bool DebuggerFilter::IsDueToPauses(const events::Glitch& glitch) const {
  using enum events::GlitchKind;
  if (glitch.kind != kJank && glitch.kind != kFreeze && glitch.kind != kSlowFrames) return false;
  const Nanos paused = time_paused_(glitch);
  if (paused == 0) return false;
  const Nanos unpaused = glitch.end - glitch.start - paused;
  if (glitch.kind == kSlowFrames) return unpaused <= paused;
  if (glitch.kind == kJank) return unpaused - glitch.budget <= thresholds_.jank.value_or(kNever);
  return unpaused <= (glitch.frame == 0 ? glitch.budget : thresholds_.freeze.value_or(kNever));
}

uint64_t DebuggerFilter::Apply(Nanos now, GlitchQueue& updates) {
  GlitchQueue kept;
  uint64_t taken_out = 0;
  for (GlitchUpdate& update : updates) {
    const auto held = std::find_if(held_.begin(), held_.end(), [&](const events::Glitch& glitch) {
      return IsSameGlitch(glitch, update.glitch);
    });
    if (held != held_.end()) {
      *held = std::move(update.glitch);
    } else if (update.is_new && IsDueToPauses(update.glitch)) {
      ++taken_out;
      if (update.glitch.ongoing) held_.push_back(std::move(update.glitch));
    } else {
      kept.push_back(std::move(update));
    }
  }
  for (events::Glitch& glitch : std::exchange(held_, {})) {
    if (!glitch.ongoing) continue;
    glitch.at = glitch.end = std::max(glitch.end, now - kEndReportDelay);
    if (IsDueToPauses(glitch)) {
      held_.push_back(std::move(glitch));
    } else {
      kept.push_back({std::move(glitch)});
    }
  }
  updates = std::move(kept);
  return taken_out;
}

}  // namespace jankbox::agent
