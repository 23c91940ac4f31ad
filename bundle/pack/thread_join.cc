#include "bundle/pack/thread_join.h"

#include <algorithm>
#include <optional>
#include <set>

#include "events/record_codec.h"

namespace jankbox::bundle {
namespace {

// How far an app's stamp, from the cycle counter, may lie outside the time that the kernel gives for its run.
constexpr Nanos kStampSlack = 10 * kMicrosecond;
// Any client can write any thread id into the pool.
constexpr size_t kMaxSoughtThreads = 1 << 16;

using Tids = std::vector<uint32_t>;
// Maps a thread's id in its namespace to the kernel ids that it may have, or to nothing if no record tells.
using Candidates = std::map<uint32_t, std::optional<Tids>>;

// When the threads of one process were on a CPU.
class ProcessRuns {
 public:
  // Runs must be added in the order of their ends.
  void Add(uint16_t cpu, uint32_t tid, Nanos begin, Nanos end) { by_cpu_[cpu].push_back({tid, begin, end}); }

  Tids RunningAt(Nanos mono) const {
    Tids running;
    for (const auto& [cpu, runs] : by_cpu_) {
      auto run = std::partition_point(runs.begin(), runs.end(),
                                      [&](const Run& each) { return each.end + kStampSlack < mono; });
      for (; run != runs.end() && run->begin - kStampSlack <= mono; ++run) running.push_back(run->tid);
    }
    std::sort(running.begin(), running.end());
    running.erase(std::unique(running.begin(), running.end()), running.end());
    return running;
  }

 private:
  struct Run {
    uint32_t tid;
    Nanos begin;
    Nanos end;
  };
  std::map<uint16_t, std::vector<Run>> by_cpu_;
};

// What the kernel's records say about the processes in namespaces.
class SchedulerEvidence {
 public:
  SchedulerEvidence(const events::Window& window, std::span<const events::TimedRecord> records,
                    const TaskHistory& tasks)
      : begin_(window.begin), tasks_(tasks) {
    if (window.complete_since > begin_) loss_intervals_[begin_] = window.complete_since;
    for (const auto& [client, app] : window.apps) {
      if (!app.kernel_tids.empty()) runs_.try_emplace(app.pid);
    }
    for (const events::TimedRecord& timed : records) {
      if (timed.mono >= begin_)
        events::Visit(timed.words, [&](const auto& record) { Note(record, timed.mono); });
    }
    for (const auto& [cpu, last] : last_switch_) AddRun(cpu, last.next_tid, last.mono, kNever);
    for (const events::LiveTask& task : window.tasks) in_use_.insert(task.identity.tid);
  }

  // Returns no threads where events were lost, since the thread may then have run unseen.
  Tids RunningAt(uint32_t pid, Nanos mono) const {
    const auto later = loss_intervals_.upper_bound(mono);
    if (later != loss_intervals_.begin() && std::prev(later)->second >= mono) return {};
    return runs_.at(pid).RunningAt(mono);
  }

  // Returns nothing for a thread that was created before the window.
  std::optional<Nanos> BirthOf(uint32_t tid) const {
    const auto birth = births_.find(tid);
    return birth == births_.end() ? std::nullopt : std::optional(birth->second);
  }

  bool IsInUse(uint32_t tid) const { return in_use_.contains(tid); }

 private:
  struct LastSwitch {
    uint32_t next_tid;
    Nanos mono;
  };

  void AddRun(uint16_t cpu, uint32_t tid, Nanos begin, Nanos end) {
    if (tid == 0) return;
    in_use_.insert(tid);
    // A run that reaches back to the window's start may be of a thread that was born since.
    const auto process = runs_.find(tasks_.At(tid, end).pid);
    if (process != runs_.end()) process->second.Add(cpu, tid, std::max(begin, BirthOf(tid).value_or(0)), end);
  }

  void Note(const events::SchedSwitch& change, Nanos mono) {
    // If the last switch was to another thread, some are missing, and this one may have run at any time
    // since.
    LastSwitch& last = last_switch_.try_emplace(change.cpu, LastSwitch{0, begin_}).first->second;
    AddRun(change.cpu, change.prev_tid, last.mono, mono);
    last = {change.next_tid, mono};
  }

  void Note(const events::TaskFork& fork, Nanos mono) {
    births_[fork.task.tid] = mono;
    in_use_.insert(fork.task.tid);
  }

  void Note(const events::KernelLoss& loss, Nanos mono) {
    // Losses come in the order of their ends, so this one swallows those that it overlaps.
    Nanos since = loss.since;
    const Nanos until = std::max(mono, loss_intervals_.empty() ? 0 : loss_intervals_.rbegin()->second);
    while (!loss_intervals_.empty() && loss_intervals_.rbegin()->second >= since) {
      since = std::min(since, loss_intervals_.rbegin()->first);
      loss_intervals_.erase(std::prev(loss_intervals_.end()));
    }
    loss_intervals_[since] = until;
  }

  void Note(const auto&, Nanos) {}

  Nanos begin_;
  const TaskHistory& tasks_;
  std::map<uint32_t, ProcessRuns> runs_;  // By pid.
  std::map<uint16_t, LastSwitch> last_switch_;
  std::map<uint32_t, Nanos> births_;
  std::map<Nanos, Nanos> loss_intervals_;  // Maps each interval's begin to its end.
  std::set<uint32_t> in_use_;
};

void KeepOnly(const Tids& running, std::optional<Tids>& candidates) {
  if (running.empty()) return;
  if (!candidates) candidates = running;
  std::erase_if(*candidates,
                [&](uint32_t tid) { return !std::binary_search(running.begin(), running.end(), tid); });
}

// Removes each kernel id that is certainly one thread's from the other threads' candidates. Returns whether
// it removed any.
bool RuleOutTaken(Candidates& threads) {
  std::set<uint32_t> taken;
  for (const auto& [own_id, candidates] : threads) {
    if (candidates && candidates->size() == 1) taken.insert(candidates->front());
  }
  size_t ruled_out = 0;
  for (auto& [own_id, candidates] : threads) {
    if (candidates && candidates->size() > 1)
      ruled_out += std::erase_if(*candidates, [&](uint32_t tid) { return taken.contains(tid); });
  }
  return ruled_out > 0;
}

// Threads that ran side by side all their lives have the same candidates. If there are as many such threads
// as candidates, they pair up in order, since a fork takes the next number in each namespace. That does not
// hold once the numbers have wrapped, or where forks have raced, and then creation times are out of order
// too.
void PairByCreationOrder(Candidates& threads, const SchedulerEvidence& evidence) {
  constexpr uint32_t kLargestLikelyGap = 16384;  // Half of the smallest usual pid_max.
  std::map<Tids, Tids> own_ids_by_candidates;
  for (const auto& [own_id, candidates] : threads) {
    if (candidates && candidates->size() > 1) own_ids_by_candidates[*candidates].push_back(own_id);
  }
  const auto born_earlier = [&](uint32_t a, uint32_t b) { return evidence.BirthOf(a) < evidence.BirthOf(b); };
  for (const auto& [tids, own_ids] : own_ids_by_candidates) {
    if (tids.size() != own_ids.size() || !std::is_sorted(tids.begin(), tids.end(), born_earlier) ||
        std::max(tids.back() - tids.front(), own_ids.back() - own_ids.front()) > kLargestLikelyGap) {
      continue;
    }
    for (size_t at = 0; at < tids.size(); ++at) threads[own_ids[at]] = Tids{tids[at]};
  }
}

// For each app in a namespace, finds the candidates of every thread that has a record or a glitch in the
// window.
std::map<events::ClientId, Candidates> FindCandidates(const events::Window& window,
                                                      std::span<const events::TimedRecord> records,
                                                      const SchedulerEvidence& evidence) {
  std::map<events::ClientId, Candidates> clients;
  for (const auto& [client, app] : window.apps) {
    for (const auto& [own_id, tid] : app.kernel_tids) clients[client][own_id] = Tids{tid};
  }
  for (const events::Glitch& glitch : window.glitches) {
    if (glitch.tid != 0 && glitch.signal.empty() && clients.contains(glitch.client))
      clients[glitch.client].try_emplace(glitch.tid);
  }
  for (const events::TimedRecord& timed : records) {
    if (timed.mono < window.begin || timed.mono > window.end) continue;
    events::Visit(timed.words, [&](const auto& record) {
      if constexpr (requires { record.origin; }) {
        const auto client = clients.find(record.origin.client);
        if (client == clients.end() || record.origin.tid == 0) return;
        const events::App& app = window.apps.at(client->first);
        if (app.kernel_tids.contains(record.origin.tid) || client->second.size() >= kMaxSoughtThreads) return;
        KeepOnly(evidence.RunningAt(app.pid, timed.mono), client->second[record.origin.tid]);
      }
    });
  }
  return clients;
}

}  // namespace

ThreadJoin::ThreadJoin(const events::Window& window, std::span<const events::TimedRecord> records,
                       const TaskHistory& tasks) {
  const auto in_namespace = [](const auto& app) { return !app.second.kernel_tids.empty(); };
  if (std::none_of(window.apps.begin(), window.apps.end(), in_namespace)) return;
  const SchedulerEvidence evidence(window, records, tasks);
  uint32_t spare = 1u << events::kTidBits;
  for (auto& [client, threads] : FindCandidates(window, records, evidence)) {
    namespaced_.insert(client);
    // Each round costs a pass over all threads, and real programs need two or three.
    constexpr int kMaxRounds = 32;
    for (int round = 0; round < kMaxRounds; ++round) {
      if (RuleOutTaken(threads)) continue;
      PairByCreationOrder(threads, evidence);
      if (!RuleOutTaken(threads)) break;
    }
    const std::map<uint32_t, uint32_t>& seen_alive = window.apps.at(client).kernel_tids;
    std::map<uint32_t, int> claims;
    for (const auto& [own_id, candidates] : threads) {
      if (candidates && candidates->size() == 1) ++claims[candidates->front()];
    }
    for (const auto& [own_id, candidates] : threads) {
      if (candidates && candidates->size() == 1 &&
          (claims[candidates->front()] == 1 || seen_alive.contains(own_id))) {
        kernel_tids_[{client, own_id}] = candidates->front();
        continue;
      }
      ++unjoined_;
      while (spare > 0 && evidence.IsInUse(--spare)) {
      }
      kernel_tids_[{client, own_id}] = spare;
    }
  }
}

uint32_t ThreadJoin::KernelTid(events::ClientId client, uint32_t tid) const {
  if (!namespaced_.contains(client)) return tid;
  const auto found = kernel_tids_.find({client, tid});
  return found == kernel_tids_.end() ? 0 : found->second;
}

}  // namespace jankbox::bundle
