#include "analysis/diagnosis/stalls.h"

#include <algorithm>

namespace jankbox::analysis {
namespace {

constexpr Nanos kShortestStall = 50 * kMillisecond;
constexpr size_t kStallsOfEachKind = 5;

// An app that catches up makes many late frames out of one stall, and a stalled disk many slow requests.
bool Repeats(const Stall& stall, const Stall& kept) {
  const bool same_subject = stall.tid == kept.tid || (stall.request != nullptr && kept.request != nullptr &&
                                                      stall.request->device == kept.request->device);
  return same_subject && stall.span.Within(kept.span).length() > stall.span.length() / 2;
}

void KeepWorst(std::vector<Stall> found, std::vector<Stall>& kept) {
  std::stable_sort(found.begin(), found.end(),
                   [](const Stall& a, const Stall& b) { return a.span.length() > b.span.length(); });
  const size_t limit = kept.size() + kStallsOfEachKind;
  for (const Stall& stall : found) {
    if (kept.size() == limit) break;
    if (std::none_of(kept.begin(), kept.end(), [&](const Stall& other) { return Repeats(stall, other); }))
      kept.push_back(stall);
  }
}

std::vector<Stall> HeldUpThreads(const Trace& trace) {
  std::vector<Stall> stalls;
  const uint32_t agent = trace.manifest.agent_pid;
  for (const Thread& thread : trace.threads) {
    for (const StateInterval& interval : thread.states) {
      const State state = interval.state;
      const bool held_up = state == State::kBlocked || state == State::kRunnable || state == State::kStopped;
      if (!held_up || interval.span.length() < kShortestStall) continue;
      // A thread with no name is outside the recorded scope.
      const Task task = trace.TaskAt(thread.tid, interval.span.begin);
      const bool recorder = agent != 0 && (task.pid == agent || task.ppid == agent);
      if (!task.kernel_thread && task.name != 0 && !recorder) stalls.push_back({interval.span, thread.tid});
    }
  }
  return stalls;
}

}  // namespace

std::vector<Stall> FindWorstStalls(const Trace& trace) {
  std::vector<Stall> frames, requests, worst;
  for (const Frame& frame : trace.frames) {
    if (frame.span.length() - frame.budget.value_or(0) >= kShortestStall)
      frames.push_back({frame.span, frame.tid, &frame});
  }
  for (const Request& request : trace.requests) {
    if (request.span.length() >= kShortestStall)
      requests.push_back({request.span, request.tid, nullptr, &request});
  }
  KeepWorst(std::move(frames), worst);
  KeepWorst(HeldUpThreads(trace), worst);
  KeepWorst(std::move(requests), worst);
  return worst;
}

}  // namespace jankbox::analysis
