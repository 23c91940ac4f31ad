// The apps that are connected, and the latest of those that have gone, whose records are still in the pool.
// All that an app says or shows is untrusted.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "agent/capture/history.h"
#include "agent/capture/pool_manager.h"
#include "agent/capture/replay_logs.h"
#include "agent/control/control_socket.h"
#include "agent/state/persistent_state.h"
#include "agent/triggers/app_triggers.h"
#include "base/memory_file.h"

namespace jankbox::agent {

class AppRegistry {
 public:
  AppRegistry(const config::Settings::Trigger& thresholds, const SuspendTracker& suspends, History& history,
              PersistentState& ledger)
      : thresholds_(thresholds), suspends_(suspends), history_(history), ledger_(ledger) {}

  // The app waits, with no id, until Attach.
  Status Add(PeerId peer, uint32_t pid, const protocol::Hello& hello, int watch_page_fd);
  events::ClientId Attach(PeerId peer, PoolManager& pool);
  void Remove(PeerId peer, Nanos now, GlitchQueue& news);
  void ForgetDeparted();
  std::vector<PeerId> Peers() const;

  // These do nothing for a peer that is no app.
  void AddNames(PeerId peer, const protocol::Names& names);
  void OnOverdue(PeerId peer, const protocol::Overdue& overdue, Nanos now, GlitchQueue& news);
  void OnGrowPool(PeerId peer, const protocol::GrowPool& request, Nanos now);
  void OnRecorded(PeerId peer, const protocol::Recorded& recorded, int log_fd,
                  const config::Settings::Replay& rules);
  // A glitch with nothing in it but who the app is.
  events::Glitch Identify(PeerId peer) const;

  // Looks at every watch page. Returns when to look again, at the latest.
  Nanos Poll(Nanos now, GlitchQueue& news);
  uint64_t WantedPoolBytes(Nanos now) const;

  // Frees the blocks that dead apps were writing to, and only then forgets the oldest departed apps.
  // Returns how many blocks are still being written to.
  size_t Reclaim(buffer::Pool& pool);
  bool has_new_departures() const { return has_new_departures_; }

  void Describe(events::Window& window) const;
  void Describe(protocol::AgentStatus& status) const;
  ReplayLogs& replay_logs() { return replay_logs_; }

 private:
  struct Connected {
    events::App app;
    protocol::Hello hello;
    Mapping watch_page;
    events::ClientId id = 0;
    std::optional<AppTriggers> triggers;
    uint64_t wanted_pool_bytes = 0;
    Nanos wanted_until = 0;

    protocol::WatchPage& page() const { return *reinterpret_cast<protocol::WatchPage*>(watch_page.data()); }
  };
  struct Departed {
    events::ClientId id;
    events::App app;
  };

  Connected* Find(PeerId peer);
  bool IsTaken(events::ClientId id) const;
  bool IsDead(uint16_t writer) const;
  void TakeCounts(const Connected& client, Nanos now);

  const config::Settings::Trigger& thresholds_;
  const SuspendTracker& suspends_;
  History& history_;
  PersistentState& ledger_;
  std::map<PeerId, Connected> connected_;
  std::deque<Departed> departed_;
  ReplayLogs replay_logs_;
  bool has_new_departures_ = false;
};

}  // namespace jankbox::agent
