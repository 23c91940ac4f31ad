#include "agent/sources/debugger_pauses.h"

#include <algorithm>

namespace jankbox::agent {
namespace {

// Shorter stops are those of a tracer such as strace, under which an app's glitches are still its own.
constexpr Nanos kShortestPause = 10 * kMillisecond;
constexpr size_t kMaxEndedPauses = 256;

}  // namespace

void DebuggerPauses::OnStopped(uint32_t pid, uint32_t tid, Nanos time) {
  events::Interval& pause = stopped_.try_emplace(tid, Pause{pid, {time, kNever}}).first->second.time;
  pause.begin = std::min(pause.begin, time);
}

void DebuggerPauses::Resume(uint32_t tid, Nanos time) {
  if (const auto thread = stopped_.extract(tid))
    Remember({thread.mapped().pid, {thread.mapped().time.begin, time}});
}

void DebuggerPauses::OnProcessResumed(uint32_t pid, Nanos time) {
  std::erase_if(stopped_, [&](const auto& thread) {
    if (thread.second.pid == pid) Remember({pid, {thread.second.time.begin, time}});
    return thread.second.pid == pid;
  });
}

void DebuggerPauses::Remember(Pause pause) {
  if (pause.time.end - pause.time.begin < kShortestPause) return;
  std::erase_if(ended_, [&](const Pause& other) {
    if (other.pid != pause.pid || other.time.end < pause.time.begin || other.time.begin > pause.time.end)
      return false;
    pause.time = {std::min(pause.time.begin, other.time.begin), std::max(pause.time.end, other.time.end)};
    return true;
  });
  if (ended_.size() == kMaxEndedPauses) ended_.pop_front();
  ended_.push_back(pause);
}

Nanos DebuggerPauses::TimePaused(uint32_t pid, events::Interval within) const {
  Nanos stopped_since = within.end;
  for (const auto& [tid, pause] : stopped_) {
    if (pause.pid == pid && within.end - pause.time.begin >= kShortestPause)
      stopped_since = std::min(stopped_since, std::max(pause.time.begin, within.begin));
  }
  Nanos paused = within.end - stopped_since;
  for (const Pause& pause : ended_) {
    if (pause.pid == pid)
      paused += std::max<Nanos>(
          0, std::min(pause.time.end, stopped_since) - std::max(pause.time.begin, within.begin));
  }
  return paused;
}

}  // namespace jankbox::agent
