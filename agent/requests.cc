// What the agent does with each message on its socket.
#include <algorithm>

#include "agent/agent.h"
#include "base/log.h"
#include "base/text.h"
#include "base/version.h"
#include "config/load.h"

namespace jankbox::agent {
namespace {

Status RequirePrivilege(const Peer& peer) {
  if (!peer.privileged) return Fail("only root and the agent's own user may do that; use sudo");
  return {};
}

}  // namespace

Error Agent::NotRecording() const {
  if (!device_.consent)
    return Fail("the agent is not recording, since it has no consent; run jankbox consent give");
  return Fail("the agent is not recording, since it is paused; turn agent.paused off {}",
              steering_.status().remote.contains("agent.paused") ? "at the server" : "in its settings");
}

void Agent::OnMessage(const Peer& peer, const protocol::ToAgent& message, int passed_fd) {
  const auto handle = [&]<class Message>(const Message& content) -> Status {
    if (stopping_ && !std::is_same_v<Message, protocol::Names> &&
        !std::is_same_v<Message, protocol::Overdue>) {
      return Fail("the agent is stopping; start it again");
    }
    if constexpr (std::is_same_v<Message, protocol::Hello> || std::is_same_v<Message, protocol::Recorded>) {
      return Handle(peer, content, passed_fd);
    } else {
      return Handle(peer, content);
    }
  };
  if (const Status handled = std::visit(handle, message); !handled)
    socket_->Send(peer.id, protocol::Refusal{handled.error().message});
}

void Agent::OnGone(PeerId peer) {
  apps_.Remove(peer, MonoNow(), news_);
  std::erase_if(awaiting_bundle_, [&](const auto& waiter) { return waiter.second == peer; });
}

void Agent::OnTurnedAway() { history_.CountLoss("connections_refused", 1, MonoNow()); }

Status Agent::Handle(const Peer& peer, const protocol::Hello& hello, int watch_page_fd) {
  if (const Status added = apps_.Add(peer.id, peer.pid, hello, watch_page_fd); !added) {
    // The connection stays, so that the app does not come back twice a second with the same fault.
    Log("not recording process {}: {}", peer.pid, added.error().message);
    OnTurnedAway();
    return added.error();
  }
  if (recording_) {
    WelcomeApp(peer.id);
  } else {
    socket_->Send(peer.id, protocol::Done{});
  }
  return {};
}

Status Agent::Handle(const Peer& peer, const protocol::Recorded& recorded, int log_fd) {
  apps_.OnRecorded(peer.id, recorded, log_fd, settings_.replay);
  return {};
}

Status Agent::Handle(const Peer& peer, const protocol::Names& names) {
  apps_.AddNames(peer.id, names);
  socket_->Send(peer.id, protocol::Done{});
  return {};
}

Status Agent::Handle(const Peer& peer, const protocol::Overdue& overdue) {
  apps_.OnOverdue(peer.id, overdue, MonoNow(), news_);
  socket_->Send(peer.id, protocol::Done{});
  return {};
}

Status Agent::Handle(const Peer& peer, const protocol::GrowPool& request) {
  if (!recording_) return NotRecording();
  const Nanos now = MonoNow();
  apps_.OnGrowPool(peer.id, request, now);
  // Growing cannot wait. Shrinking waits for the tick, so that an app cannot keep the agent resizing.
  PoolManager& pool = recording_->pool();
  if (const uint64_t wanted = apps_.WantedPoolBytes(now); wanted > pool.pool().bytes())
    pool.HoldAtLeast(wanted);
  return {};
}

Status Agent::Handle(const Peer& peer, const protocol::Report& report) {
  if (!recording_) return NotRecording();
  const Nanos now = MonoNow();
  events::Glitch glitch = apps_.Identify(peer.id);
  const bool from_app = glitch.client != 0;
  glitch.kind = events::GlitchKind::kReport;
  glitch.at = glitch.start = glitch.end = now - std::clamp<Nanos>(report.ago, 0, now);
  glitch.tid = from_app ? report.tid : 0;
  glitch.note = Truncated(report.note, protocol::kMaxNoteBytes);
  const std::string id = JB_TRY(recording_->Report(glitch));
  if (from_app) return {};
  socket_->Send(peer.id, protocol::ReportProgress{id, false});
  awaiting_bundle_.emplace(id, peer.id);
  return {};
}

Status Agent::Handle(const Peer& peer, const protocol::AskStatus& /*request*/) {
  JB_TRY(RequirePrivilege(peer));
  const PersistentState& ledger = state_file_.ledger();
  protocol::AgentStatus status{.version = Version(),
                               .pid = static_cast<uint32_t>(getpid()),
                               .state_dir = settings_.agent.state_dir,
                               .ready = ready_,
                               .anonymize = settings_.privacy.anonymize,
                               .fleet_key = !settings_.privacy.key_file.empty(),
                               .captures_today = ledger.CapturesToday(BootNow()),
                               .captures = ledger.totals().captures,
                               .suppressed = ledger.totals().suppressed,
                               .lost = history_.total_losses(),
                               .consent = device_.consent,
                               .paused = settings_.agent.paused,
                               .settings = steering_.status()};
  if (recording_) recording_->Describe(status);
  apps_.Describe(status);
  delivery_.Describe(status);
  socket_->Send(peer.id, status);
  return {};
}

Status Agent::Handle(const Peer& peer, const protocol::SetConsent& consent) {
  JB_TRY(RequirePrivilege(peer));
  if (consent.given && !device_.consent) JB_TRY(GiveConsent());
  if (!consent.given && device_.consent) RevokeConsent();
  awaiting_consent_change_.push_back(peer.id);
  return {};
}

Status Agent::Handle(const Peer& peer, const protocol::ResizePool& request) {
  JB_TRY(RequirePrivilege(peer));
  if (!recording_) return NotRecording();
  JB_TRY(recording_->pool().Resize(request.bytes));
  return Handle(peer, protocol::AskStatus{});
}

Status Agent::Handle(const Peer& peer, const protocol::AskSettings& /*request*/) {
  JB_TRY(RequirePrivilege(peer));
  socket_->Send(peer.id, protocol::SettingsInForce{config::EncodeSettings(settings_)});
  return {};
}

}  // namespace jankbox::agent
