// Makes apps of the processes that write atrace markers: the same records and triggers as the SDK gives.
// Any process can write any marker, so all of it is bounded. It reads no clock and does no I/O.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "agent/sources/atrace/marker_names.h"
#include "agent/sources/proc/process_sampler.h"
#include "agent/sources/record_sink.h"
#include "agent/sources/task_table.h"
#include "agent/triggers/app_triggers.h"
#include "events/markers/atrace_marker.h"
#include "events/markers/marker_stack.h"

namespace jankbox::agent {

class MarkerApps {
 public:
  // What it needs of the agent. An `app` is empty unless privacy.allow lets its name reach a disk.
  class Host {
   public:
    virtual ~Host() = default;
    virtual events::ClientId DrawClientId() = 0;
    virtual bool HasEnded(uint32_t pid, uint32_t tid) = 0;
    virtual void CountFrame(const std::string& app, Nanos duration, Nanos end) = 0;
    virtual void CountLoss(std::string_view reason, uint64_t count, Nanos time) = 0;
  };

  // All must outlive it.
  MarkerApps(const config::Settings& settings, const TaskTable& tasks, const SuspendTracker& suspends,
             RecordSink& sink, GlitchQueue& news, Host& host)
      : settings_(settings), tasks_(tasks), suspends_(suspends), sink_(sink), news_(news), host_(host) {}

  // In time order. `tid` is the kernel's word for who wrote it.
  void OnMarker(uint32_t tid, Nanos time, std::string_view text);
  // Markers between these moments may be missing. So what is open ends, with no trigger.
  void OnGap(Nanos since, Nanos until);
  // Looks for freezes. Every marker up to `now` must have come.
  void Poll(Nanos now);
  // Learns names, and who has gone. Every marker up to the sweep's end must have come.
  void Follow(const Sweep& sweep);
  // For a new pool, whose ids start again.
  void Clear(Nanos now);

  void Describe(events::Window& window) const;
  void Describe(protocol::AgentStatus& status) const;

 private:
  struct Process {
    events::ClientId client;
    events::App app;
    AppTriggers triggers;
    std::string clear_name;
    Nanos heard_at = 0;
    uint64_t start_ticks = 0;
    uint64_t frames = 0;
  };
  // One that has a slice or a frame open.
  struct Thread {
    uint32_t pid = 0;
    events::MarkerStack stack;
    bool has_ended = false;
  };

  Process* ProcessOf(uint32_t tid, uint32_t claimed_pid, Nanos time);
  void Name(Process& process, std::string_view name, const std::string& executable) const;
  uint32_t NameId(std::string_view name);
  void Begin(Process& process, uint32_t tid, Nanos time, std::string_view name);
  // Returns the function that takes the records of a MarkerStack.
  auto Emitter(Process& process, Nanos time);
  void PassOnNews(const Process& process);

  const config::Settings& settings_;
  const TaskTable& tasks_;
  const SuspendTracker& suspends_;
  RecordSink& sink_;
  GlitchQueue& news_;
  Host& host_;
  MarkerNames names_;
  std::map<uint32_t, Process> processes_;
  std::unordered_map<uint32_t, Thread> threads_;
  std::deque<std::pair<events::ClientId, events::App>> departed_;
  GlitchQueue unnamed_news_;
  Nanos whole_since_ = 0;
};

}  // namespace jankbox::agent
