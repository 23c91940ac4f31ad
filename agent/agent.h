// The daemon's top level. It owns the other parts, runs the event loop, starts and stops recording as consent
// and settings change, and reports its status and health.
#pragma once

#include <memory>

#include "agent/control/settings_manager.h"
#include "agent/request_handler.h"
#include "agent/state/state_file.h"
#include "agent/triggers/stall_trigger.h"
#include "base/service_manager.h"

namespace jankbox::agent {

// Returns after SIGINT or SIGTERM, or when it cannot go on. Workers that are stuck may still be
// running then, so leave the process with _exit.
Status RunAgent(const config::Settings& settings, const config::Sources& sources);

class Agent {
 public:
  Agent(const config::Settings& settings, const config::Sources& sources, DeviceState device,
        std::string helper_program, EventLoop& loop, Workers& workers);

  // Calls Start, and then RunOnce until a signal says to stop.
  Status Run(int signal_fd, ServiceManager& manager);
  Status Start();
  // Waits for work until `due` at the latest, and does it. Returns when the next call is due.
  Result<Nanos> RunOnce(Nanos due);

 private:
  void OnSignal(uint32_t number);
  void ShutDown(ServiceManager& manager);

  Status StartRecording();
  void StopRecording();
  Status SetConsent(bool given);
  Status ApplySettings(const config::Settings& next);
  Status UpdateRecording(const config::Settings& before);

  void UpdateUsagePeriod();
  void OnCheckin(const protocol::CheckinReply& reply);
  void CaptureForServer(const protocol::CaptureRequest& request);

  Error NotRecording() const;
  protocol::AgentStatus DescribeStatus();
  protocol::Health DescribeHealth();

  config::Settings settings_;  // The settings in force. Other parts hold references, so they change in place.
  DeviceState device_;
  EventLoop& loop_;
  Workers& workers_;
  SuspendTracker suspends_;
  StallTrigger stalls_;
  GlitchQueue updates_;
  History history_;
  StateFile state_file_;
  PersistentState& state_ = state_file_.state();
  AppRegistry apps_;
  HelperScheduler helpers_;
  ResetRecorder resets_;
  SettingsManager settings_manager_;
  std::unique_ptr<Recording> recording_;
  Nanos started_at_ = MonoNow();
  bool ready_ = false;  // Stays true even while recording restarts after a pause.
  bool reporting_outcome_ = false;
  bool stopping_ = false;
  bool signalled_twice_ = false;
  RequestHandler requests_;
};

}  // namespace jankbox::agent
