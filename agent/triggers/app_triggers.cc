#include "agent/triggers/app_triggers.h"

#include <algorithm>

namespace jankbox::agent {
namespace {

// Times from an app can be anything. These bounds keep all arithmetic on them from overflowing.
Nanos Sane(Nanos untrusted) { return std::clamp<Nanos>(untrusted, 0, kNever); }

}  // namespace

events::Glitch AppTriggers::Describe(events::GlitchKind kind, const protocol::Overdue& overdue) const {
  events::Glitch glitch = app_;
  glitch.kind = kind;
  glitch.at = glitch.end = overdue.end;
  glitch.start = std::min(overdue.start, overdue.end);
  glitch.tid = overdue.tid;
  glitch.frame = overdue.frame;
  glitch.budget = overdue.budget;
  return glitch;
}

AppTriggers::Freeze* AppTriggers::Find(const protocol::Overdue& identity) {
  const auto found = std::find_if(freezes_.begin(), freezes_.end(), [&](const Freeze& freeze) {
    const events::Glitch& glitch = freeze.glitch;
    return glitch.frame == identity.frame &&
           (identity.frame != 0 || (glitch.tid == identity.tid && glitch.start == identity.start));
  });
  return found == freezes_.end() ? nullptr : &*found;
}

void AppTriggers::End(Freeze& freeze, Nanos end, GlitchQueue& news) {
  if (!std::exchange(freeze.glitch.ongoing, false)) return;
  freeze.glitch.end = std::max(end, freeze.glitch.start);
  news.push_back({freeze.glitch, false});
}

Nanos AppTriggers::Judge(const Watched& watched, Nanos now, GlitchQueue& news) {
  if (Freeze* known = Find(watched.identity)) {
    known->polls_unseen = 0;
    if (known->glitch.ongoing) known->glitch.end = now;
    return kNever;
  }
  const Nanos left = watched.allowed - suspends_.Awake(watched.since, now);
  if (left >= 0) return now + left;
  events::Glitch glitch = Describe(events::GlitchKind::kFreeze, watched.identity);
  glitch.ongoing = true;
  freezes_.push_back({glitch});
  news.push_back({std::move(glitch)});
  return kNever;
}

Nanos AppTriggers::Poll(const protocol::WatchPage& page, Nanos now, GlitchQueue& news) {
  if (!thresholds_.freeze) {
    // If the trigger was just turned off, nothing will tell when these end.
    OnDeparture(now, news);
    return kNever;
  }
  for (Freeze& freeze : freezes_) ++freeze.polls_unseen;
  Nanos next = kNever;
  for (const protocol::WatchedFrame& slot : page.open_frames) {
    const uint64_t frame = slot.frame;
    if (frame == protocol::WatchedFrame::kFree || frame == protocol::WatchedFrame::kFilling) continue;
    const protocol::Overdue identity{frame, slot.tid, Sane(slot.intended_start), now, Sane(slot.budget)};
    const Nanos since = std::max(identity.start, Sane(slot.begun));
    if (slot.frame == frame) next = std::min(next, Judge({identity, since, *thresholds_.freeze}, now, news));
  }
  for (const protocol::WatchedThread& slot : page.threads) {
    const Nanos deadline = slot.deadline;
    if (deadline == 0) continue;
    const Nanos last_beat = Sane(slot.last_beat);
    const protocol::Overdue identity{0, slot.tid, last_beat, now, Sane(Sane(deadline) - last_beat)};
    if (slot.deadline == deadline)
      next = std::min(next, Judge({identity, last_beat, identity.budget}, now, news));
  }
  EndUnseen(news);
  return next;
}

void AppTriggers::Poll(std::span<const protocol::Overdue> open_frames, Nanos now, GlitchQueue& news) {
  if (!thresholds_.freeze) return OnDeparture(now, news);
  for (Freeze& freeze : freezes_) ++freeze.polls_unseen;
  for (protocol::Overdue frame : open_frames) {
    frame.end = now;
    Judge({frame, frame.start, *thresholds_.freeze}, now, news);
  }
  EndUnseen(news);
}

// An app clears its slot and then sends the exact end, so that gets one more poll to arrive.
void AppTriggers::EndUnseen(GlitchQueue& news) {
  std::erase_if(freezes_, [&](Freeze& freeze) {
    if (freeze.polls_unseen < 2) return false;
    End(freeze, freeze.glitch.end, news);
    return true;
  });
}

void AppTriggers::OnOverdue(protocol::Overdue overdue, Nanos now, GlitchQueue& news) {
  overdue.start = Sane(overdue.start);
  overdue.end = std::min(Sane(overdue.end), now);
  overdue.budget = Sane(overdue.budget);
  if (Freeze* known = Find(overdue)) return End(*known, overdue.end, news);
  const Nanos lateness = suspends_.Awake(overdue.start, overdue.end) - overdue.budget;
  const Nanos open_for =
      suspends_.Awake(std::max(overdue.start, Sane(overdue.begun.value_or(kNever))), overdue.end);
  // A freeze that was over between two polls.
  if (thresholds_.freeze && (overdue.frame == 0 ? lateness > 0 : open_for > *thresholds_.freeze)) {
    news.push_back({Describe(events::GlitchKind::kFreeze, overdue)});
  } else if (overdue.frame != 0 && thresholds_.jank && !overdue.cancelled && lateness > *thresholds_.jank) {
    news.push_back({Describe(events::GlitchKind::kJank, overdue)});
  }
}

void AppTriggers::OnDeparture(Nanos now, GlitchQueue& news) {
  for (Freeze& freeze : freezes_) End(freeze, now, news);
  freezes_.clear();
}

}  // namespace jankbox::agent
