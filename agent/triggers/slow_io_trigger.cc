#include "agent/triggers/slow_io_trigger.h"

namespace jankbox::agent {

SlowIoTrigger::Episode* SlowIoTrigger::Track(const events::PairedRequest& paired, Nanos time) {
  const events::Request& request = paired.request;
  const Nanos issued = time - request.latency;
  if (paired.exempt || request.latency == events::kUnknownLatency ||
      suspends_.Awake(issued, time) <= threshold_) {
    return nullptr;
  }
  const auto [place, is_first] = latest_.try_emplace(request.device);
  Episode& episode = place->second;
  if (is_first || issued > episode.glitch.end) {
    episode.changed |= std::exchange(episode.glitch.ongoing, false);
    Publish(episode, superseded_);
    episode = {{.kind = events::GlitchKind::kSlowIo,
                .at = issued + threshold_,
                .start = issued,
                .tid = request.submitter_tid,
                .device = request.device}};
  }
  if (!episode.announced) episode.glitch.start = std::min(episode.glitch.start, issued);
  episode.glitch.end = std::max(episode.glitch.end, time);
  episode.changed = true;
  return &episode;
}

void SlowIoTrigger::Publish(Episode& episode, GlitchQueue& updates) {
  if (!std::exchange(episode.changed, false)) return;
  updates.push_back({episode.glitch, !std::exchange(episode.announced, true)});
}

void SlowIoTrigger::Check(const events::RequestPairer& requests, Nanos now, GlitchQueue& updates) {
  if (threshold_ == kNever && latest_.empty()) return;
  for (auto& [device, episode] : latest_) episode.changed |= std::exchange(episode.glitch.ongoing, false);
  requests.ForEachInFlight(now, [&](const events::PairedRequest& paired) {
    if (Episode* episode = Track(paired, now)) episode->glitch.ongoing = true;
  });
  updates.insert(updates.end(), superseded_.begin(), superseded_.end());
  superseded_.clear();
  for (auto& [device, episode] : latest_) Publish(episode, updates);
}

}  // namespace jankbox::agent
