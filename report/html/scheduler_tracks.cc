#include "report/html/scheduler_tracks.h"

#include <algorithm>

#include "report/tracks.h"

namespace jankbox::report {
namespace {

using analysis::State;

bool IsThread(uint32_t tid) { return tid != analysis::kIdleTid && tid != analysis::kUnknownTid; }

Label StateLabel(const analysis::StateInterval& interval, std::string_view waker_name) {
  const std::string cpu = interval.cpu == analysis::kNoCpu ? "" : Format("CPU {}", interval.cpu);
  if (interval.state == State::kRunning) return {"Running", "running", cpu};
  if (interval.state == State::kRunnable)
    return {"Waiting for a CPU", "runnable", cpu.empty() ? "" : "then ran on " + cpu};
  if (interval.state == State::kUnknown) return {"Unknown", "unknown", "events were lost"};
  Label label = interval.state == State::kBlocked   ? Label{"Blocked", "blocked"}
                : interval.state == State::kStopped ? Label{"Stopped", "stopped"}
                                                    : Label{"Sleeping", "sleeping"};
  if (interval.context != events::Context::kTask) {
    label.detail = "woken by an interrupt";
  } else if (IsThread(interval.waker_tid)) {
    label.detail = "woken by " + ThreadCaption(waker_name, interval.waker_tid);
    label.tid = interval.waker_tid;
  }
  return label;
}

Lane StateLane(const analysis::Trace& trace, const analysis::Thread& thread, Labels& labels) {
  Lane lane("states", trace.manifest.begin);
  for (const analysis::StateInterval& interval : thread.states) {
    if (interval.state == State::kAbsent || interval.state == State::kUnseen) continue;
    const bool by_thread = interval.context == events::Context::kTask && IsThread(interval.waker_tid);
    const uint32_t waker = by_thread ? interval.waker_tid : 0;
    const analysis::TextId waker_name = by_thread ? trace.TaskAt(waker, interval.span.end).name : 0;
    const Labels::Key key = {Labels::kState, static_cast<uint32_t>(interval.state),
                             interval.cpu,   static_cast<uint32_t>(interval.context),
                             waker,          waker_name};
    lane.Add(interval.span,
             labels.IndexOf(key, [&] { return StateLabel(interval, trace.Text(waker_name)); }));
  }
  return lane;
}

std::map<uint32_t, Lane> CallLanes(const analysis::Trace& trace, Labels& labels) {
  std::map<uint32_t, Lane> lanes;
  for (const analysis::Call& call : trace.calls) {
    const uint32_t label = labels.IndexOf({Labels::kCall, call.operation, call.error}, [&] {
      return Label{CallCaption(trace, call), "", "a call to libc"};
    });
    const int64_t size = call.size_bytes == 0 ? Lane::kAbsent : static_cast<int64_t>(call.size_bytes);
    lanes.try_emplace(call.tid, "calls", trace.manifest.begin)
        .first->second.Add(call.span, label, {size, call.result});
  }
  return lanes;
}

}  // namespace

std::map<uint32_t, Track> ThreadTracks(const analysis::Trace& trace, Labels& labels) {
  const Nanos origin = trace.manifest.begin;
  const auto named = [&](analysis::TextId name) {
    return labels.IndexOf({Labels::kText, name}, [&] { return Label{trace.Text(name)}; });
  };
  std::map<uint32_t, Track> tracks;
  for (const analysis::Slice& slice : trace.slices) {
    std::vector<Lane>& lanes = tracks[slice.tid].lanes;
    const size_t depth = std::min<size_t>(slice.depth, kMaxLanes - 1);
    while (lanes.size() <= depth) lanes.emplace_back("slices", origin);
    lanes[depth].Add(slice.span, named(slice.name));
  }
  std::map<uint32_t, Lane> instants;
  for (const analysis::Mark& mark : trace.instants) {
    instants.try_emplace(mark.tid, "instants", origin)
        .first->second.Add({mark.mono, mark.mono}, named(mark.name));
  }
  for (auto& [tid, lane] : instants) tracks[tid].lanes.push_back(std::move(lane));
  for (auto& [tid, lane] : CallLanes(trace, labels)) tracks[tid].lanes.push_back(std::move(lane));
  for (const analysis::Thread& thread : trace.threads) {
    Lane states = StateLane(trace, thread, labels);
    if (states.empty()) continue;
    std::vector<Lane>& lanes = tracks[thread.tid].lanes;
    lanes.insert(lanes.begin(), std::move(states));
  }
  for (auto& [tid, track] : tracks) {
    const analysis::Task task = trace.TaskAt(tid, trace.manifest.end);
    track.tid = tid;
    track.title = ThreadCaption(trace.Text(task.name), tid);
    if (task.pid != 0 && task.pid != tid) track.subtitle = Format("pid {}", task.pid);
  }
  return tracks;
}

std::vector<Track> CpuTracks(const analysis::Trace& trace, Labels& labels) {
  std::vector<Track> tracks;
  for (size_t number = 0; number < trace.cpus.size(); ++number) {
    if (trace.cpus[number].occupants.empty()) continue;
    Lane lane("slices", trace.manifest.begin);
    for (const analysis::Occupancy& occupant : trace.cpus[number].occupants) {
      if (occupant.tid == analysis::kIdleTid) continue;
      const analysis::Task task = trace.TaskAt(occupant.tid, occupant.span.begin);
      lane.Add(occupant.span, labels.IndexOf({Labels::kOccupant, occupant.tid, task.pid, task.name}, [&] {
        if (!IsThread(occupant.tid)) return Label{"Unknown", "unknown", "events were lost"};
        return Label{ThreadCaption(trace.Text(task.name), task.tid), "",
                     task.pid == 0 ? "" : Format("pid {}", task.pid), task.tid};
      }));
    }
    tracks.push_back({.title = Format("CPU {}", number), .lanes = {std::move(lane)}});
  }
  return tracks;
}

}  // namespace jankbox::report
