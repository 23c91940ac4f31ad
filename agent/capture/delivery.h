// Takes frozen windows the rest of the way: `jankbox pack` stages each in the spool, and `jankbox sync`
// checks in and uploads what is staged. One of each runs at a time, and a window waits in memory until it is
// staged.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <string>

#include "agent/capture/history.h"
#include "agent/runtime/helper_process.h"
#include "config/settings.h"
#include "protocol/agent_messages.h"
#include "protocol/health.h"

namespace jankbox::agent {

struct FrozenWindow {
  std::string id;
  bool is_report = false;
  uint64_t bytes = 0;
  config::Settings::Trigger thresholds;  // Those under which it opened.
  Fd description;                        // Both are sealed memory files.
  Fd blocks;
  Fd replay_log;  // If there is one. Its app may still be writing to it.
};

class Delivery {
 public:
  struct Parts {
    const config::Settings& settings;
    const std::string& key;
    std::string helper_program;
    EventLoop& loop;
    Worker& spawner;
    History& history;
    // Once for every window: it is staged, or it never will be.
    std::function<void(const std::string& id, const Status& staged)> on_settled;
    std::function<protocol::Health()> health;
  };

  explicit Delivery(Parts parts) : parts_(std::move(parts)) {}

  void Enqueue(FrozenWindow window);
  void GiveUp(const std::string& id, const std::string& problem);
  uint64_t held_bytes() const;

  void StartUploading(Nanos at);
  void StopUploading();
  void CheckInSoon() { sync_due_ = 0; }
  std::optional<protocol::CheckinReply> TakeCheckin() { return std::exchange(checkin_, std::nullopt); }
  // Call it when the settings have changed.
  void FollowSettings(const config::Settings::Upload& before);
  // Drops every window and kills the helpers.
  void Abort();
  bool has_helpers() const { return pack_ || sync_; }
  uint32_t window_count() const { return static_cast<uint32_t>(windows_.size()); }

  // Call it after every wake-up. Returns when to call it again, at the latest.
  Nanos Step(Nanos now);

  void Describe(protocol::AgentStatus& status) const;

 private:
  Result<std::vector<Fd>> FilesFor(const FrozenWindow* window) const;
  std::optional<protocol::HelperReport> Collect(std::optional<HelperProcess>& helper);
  void NoteCheckin(protocol::CheckinReply reply);
  void FinishPack(const protocol::HelperReport& report, Nanos now);
  void FinishSync(const protocol::HelperReport& report, Nanos now);

  Parts parts_;
  std::optional<protocol::SpoolCounts> spool_;

  std::list<FrozenWindow> windows_;  // The first is being packed, or is next.
  std::optional<HelperProcess> pack_;
  Nanos pack_due_ = 0;
  int pack_failures_ = 0;
  std::string staging_problem_;

  bool uploading_ = false;
  std::optional<HelperProcess> sync_;
  Nanos sync_due_ = kNever;
  Nanos sync_not_before_ = 0;  // As the server asked.
  Nanos sync_started_at_ = 0;
  bool sync_is_stale_ = false;  // It talks to a server that is no longer this device's.
  int sync_failures_ = 0;
  std::string upload_problem_;
  std::optional<protocol::CheckinReply> checkin_;
  protocol::FleetStatus fleet_;
  bool aborting_ = false;
};

}  // namespace jankbox::agent
