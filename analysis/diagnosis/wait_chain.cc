#include "analysis/diagnosis/wait_chain.h"

#include <array>

#include "analysis/diagnosis/thread_account.h"

namespace jankbox::analysis {
namespace {

constexpr size_t kLongestChain = 32;
// What one more account costs, in steps, apart from its events. It bounds the endings' memory too.
constexpr size_t kWorkPerEnding = 32;
constexpr size_t kCauseCount = static_cast<size_t>(Cause::kUnknown) + 1;

using CauseTimes = std::array<Nanos, kCauseCount>;

Nanos& TimeOf(CauseTimes& times, Cause cause) { return times[static_cast<size_t>(cause)]; }

class ChainWalker {
 public:
  ChainWalker(Inquiry& inquiry, uint32_t first_tid, std::vector<Ending>& endings)
      : inquiry_(inquiry), first_tid_(first_tid), endings_(endings) {}

  void Walk(uint32_t tid, std::span<const Span> spans) {
    for (auto& [charge, share] : AccountFor(inquiry_, tid, spans)) {
      if (!inquiry_.Afford(kWorkPerEnding + path_.size())) return;
      if (!charge.goes_on()) {
        End(tid, charge, std::move(share));
        continue;
      }
      path_.push_back(
          {charge.id, share.waits.front().begin, share.time, share.longest, charge.party == Party::kOwner});
      if (!EndIfCycle(tid, share)) {
        path_.size() < kLongestChain
            ? Walk(charge.id, share.waits)
            : End(charge.id, Charge::Doubted(Doubt::kChainTooLong), std::move(share));
      }
      path_.pop_back();
    }
  }

 private:
  void End(uint32_t tid, Charge charge, Share share) {
    // What a kernel thread computes, it computes for somebody, and the trace does not say for whom.
    if (charge.cause == Cause::kOwnCpu && inquiry_.trace.TaskAt(tid, share.longest.begin).kernel_thread) {
      charge = Charge::Doubted(Doubt::kKernelWork);
    }
    endings_.push_back(
        {path_.empty() ? charge.cause : Cause::kLockWait, charge, std::move(share), tid, path_});
  }

  // The path's last step may lead back to a thread that is already waiting in it.
  bool EndIfCycle(uint32_t waiter, const Share& share) {
    const uint32_t wanted = path_.back().tid;
    const auto last = path_.end() - 1;
    const auto again =
        std::find_if(path_.begin(), last, [&](const Step& step) { return step.tid == wanted; });
    if (wanted != first_tid_ && again == last) return false;
    const auto cycle = wanted == first_tid_ ? path_.begin() : again + 1;
    if (!std::all_of(cycle, path_.end(), [](const Step& step) { return step.by_owner; })) {
      End(waiter, Charge::Doubted(Doubt::kNoOwner), share);
      return true;
    }
    // Of the processes in the cycle, one that is not the victim's is the more useful to name.
    const Nanos mono = share.longest.begin;
    const uint32_t victim = inquiry_.trace.TaskAt(first_tid_, mono).pid;
    const auto other = std::find_if(cycle, path_.end(), [&](const Step& step) {
      return inquiry_.trace.TaskAt(step.tid, mono).pid != victim;
    });
    End(waiter, inquiry_.Blame(Cause::kDeadlock, other != path_.end() ? other->tid : waiter, mono), share);
    if (wanted == first_tid_) endings_.back().first_cause = Cause::kDeadlock;
    return true;
  }

  Inquiry& inquiry_;
  const uint32_t first_tid_;
  std::vector<Ending>& endings_;
  std::vector<Step> path_;
};

Cause Dominant(CauseTimes times) {
  const Nanos unknown = std::exchange(TimeOf(times, Cause::kUnknown), 0);
  // A thread that got a fair share of a CPU, and needed all of it, is late through its own work.
  Nanos& contended = TimeOf(times, Cause::kCpuContention);
  if (Nanos& own = TimeOf(times, Cause::kOwnCpu); contended > own && contended < own + own / 2)
    std::swap(own, contended);
  Nanos known = 0;
  for (const Nanos time : times) known += time;
  const auto largest = std::max_element(times.begin(), times.end());
  const Nanos best = std::exchange(*largest, 0);
  const Nanos lead = best - *std::max_element(times.begin(), times.end());
  const bool could_be_overturned = unknown > lead && unknown >= known / 3;
  return best <= unknown || could_be_overturned ? Cause::kUnknown
                                                : static_cast<Cause>(largest - times.begin());
}

template <class Key>
void KeepHeaviest(std::vector<Ending>& endings, Key key_of) {
  std::map<decltype(key_of(endings.front())), Nanos> sums;
  for (const Ending& ending : endings) sums[key_of(ending)] += ending.share.time;
  const auto heaviest = std::max_element(sums.begin(), sums.end(),
                                         [](const auto& a, const auto& b) { return a.second < b.second; });
  std::erase_if(endings, [&](const Ending& ending) { return key_of(ending) != heaviest->first; });
}

// Keeps the endings of the dominant cause, which it returns with their time.
template <class CauseOf>
std::pair<Cause, Nanos> KeepDominant(std::vector<Ending>& endings, CauseOf cause_of) {
  CauseTimes times{};
  for (const Ending& ending : endings) TimeOf(times, cause_of(ending)) += ending.share.time;
  const Cause cause = Dominant(times);
  std::erase_if(endings, [&](const Ending& ending) { return cause_of(ending) != cause; });
  return {cause, TimeOf(times, cause)};
}

}  // namespace

std::vector<Ending> FollowWaits(Inquiry& inquiry, std::span<const Leg> legs) {
  std::vector<Ending> endings;
  for (const Leg& leg : legs) {
    if (leg.span.length() > 0) ChainWalker(inquiry, leg.tid, endings).Walk(leg.tid, {&leg.span, 1});
  }
  return endings;
}

std::vector<Ending> EndingsOf(const Ledger& ledger, uint32_t tid) {
  std::vector<Ending> endings;
  for (const auto& [charge, share] : ledger) endings.push_back({charge.cause, charge, share, tid});
  return endings;
}

TextId CulpritName(const Trace& trace, const Ending& ending) {
  if (ending.charge.party != Party::kProcess) return 0;
  const Share& share = ending.share;
  if (share.dirtier_name != 0) return share.dirtier_name;
  return trace.TaskAt(ending.charge.id, share.signal != nullptr ? share.signal->mono : share.longest.end)
      .name;
}

Finding Weigh(const Trace& trace, std::vector<Ending> endings) {
  Finding finding;
  for (const Ending& ending : endings) {
    if (ending.charge.party == Party::kNobody)
      finding.doubts[static_cast<Doubt>(ending.charge.id)] += ending.share.time;
  }
  std::tie(finding.cause, finding.cause_time) =
      KeepDominant(endings, [](const Ending& ending) { return ending.first_cause; });
  // A lock with no known owner ends the chain with no root.
  const auto root_of = [](const Ending& ending) {
    return ending.charge.cause == Cause::kLockWait ? Cause::kUnknown : ending.charge.cause;
  };
  const auto [root_cause, root_time] = KeepDominant(endings, root_of);
  if (endings.empty()) {
    finding.root.charge = Charge::Doubted(Doubt::kNoEvents);
    return finding;
  }
  // Many short-lived processes of one name, as a build or a shell loop makes, weigh as one.
  KeepHeaviest(endings, [&](const Ending& ending) {
    const TextId name = CulpritName(trace, ending);
    return std::tuple(ending.charge.party, name, name != 0 ? 0 : ending.charge.id);
  });
  KeepHeaviest(endings, [](const Ending& ending) { return ending.charge.id; });
  finding.root = *std::max_element(endings.begin(), endings.end(), [](const Ending& a, const Ending& b) {
    return a.share.time < b.share.time;
  });
  finding.root.charge.cause = root_cause;
  finding.root_time = root_time;
  return finding;
}

}  // namespace jankbox::analysis
