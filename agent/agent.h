// The resident process. It ties the socket's requests to the recording, and runs the loop.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "agent/control/control_socket.h"
#include "agent/control/steering.h"
#include "agent/recording.h"
#include "agent/state/state_file.h"
#include "agent/triggers/stall_trigger.h"
#include "base/service_manager.h"

namespace jankbox::agent {

// Returns after SIGINT or SIGTERM, or when it cannot go on. Workers that are stuck may still be
// running then, so leave the process with _exit.
Status RunAgent(const config::Settings& settings, const config::Sources& sources);

class Agent : private ControlSocket::Listener {
 public:
  Agent(const config::Settings& settings, const config::Sources& sources, DeviceState device,
        std::string helper_program, EventLoop& loop, Workers& workers);

  // Start, and then Turn until a signal says to stop.
  Status Run(int signal_fd, ServiceManager& manager);
  Status Start();
  // Waits for something to do, until `due` at most, and does it. Returns when the next turn is due.
  Result<Nanos> Turn(Nanos due);

 private:
  void OnMessage(const Peer& peer, const protocol::ToAgent& message, int passed_fd) override;
  void OnGone(PeerId peer) override;
  void OnTurnedAway() override;

  // A failure goes back to the peer as a Refusal.
  Status Handle(const Peer& peer, const protocol::Hello& hello, int watch_page_fd);
  Status Handle(const Peer& peer, const protocol::Recorded& recorded, int log_fd);
  Status Handle(const Peer& peer, const protocol::Names& names);
  Status Handle(const Peer& peer, const protocol::Overdue& overdue);
  Status Handle(const Peer& peer, const protocol::GrowPool& request);
  Status Handle(const Peer& peer, const protocol::Report& report);
  Status Handle(const Peer& peer, const protocol::AskStatus& request);
  Status Handle(const Peer& peer, const protocol::SetConsent& consent);
  Status Handle(const Peer& peer, const protocol::ResizePool& request);
  Status Handle(const Peer& peer, const protocol::AskSettings& request);

  Error NotRecording() const;

  Status Apply(const config::Settings& next);
  Status FollowSettings(const config::Settings& before);
  void Pause();
  void KeepPeriodCurrent();
  protocol::Health DescribeHealth();
  void OnCheckin(const protocol::CheckinReply& reply);
  void CaptureForServer(const protocol::CaptureRequest& request);

  void OnSignal(uint32_t number);
  Status StartRecording();
  void StopRecording();
  Status GiveConsent();
  void RevokeConsent();
  void WelcomeApp(PeerId peer);
  void DisconnectApps();
  void OnSettled(const std::string& bundle_id, const Status& staged);
  void ShutDown();

  config::Settings settings_;  // Those in force. The parts refer to them, so they change in place.
  DeviceState device_;
  EventLoop& loop_;
  Workers& workers_;
  SuspendTracker suspends_;
  StallTrigger stalls_;
  GlitchQueue news_;
  History history_;
  StateFile state_file_;
  AppRegistry apps_;
  Delivery delivery_;
  Steering steering_;
  std::unique_ptr<ControlSocket> socket_;
  std::unique_ptr<Recording> recording_;

  std::multimap<std::string, PeerId> awaiting_bundle_;
  std::vector<PeerId> awaiting_consent_change_;
  Nanos started_at_ = MonoNow();
  bool ready_ = false;  // It stays so, also while recording starts again after a pause.
  bool answering_news_ = false;
  bool stopping_ = false;
};

}  // namespace jankbox::agent
