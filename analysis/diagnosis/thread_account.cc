#include "analysis/diagnosis/thread_account.h"

#include "analysis/diagnosis/cpu_blame.h"
#include "analysis/diagnosis/disk_blame.h"
#include "analysis/diagnosis/wait_blame.h"

namespace jankbox::analysis {
namespace {

constexpr Charge kShortOfMemory{Cause::kMemoryPressure, Party::kSystem};
// Within a burst of requests, a state this brief is the cost of issuing or finishing one.
constexpr Nanos kBurstStep = 2 * kMillisecond;
// The kernel traces a signal after it has acted on it.
constexpr Nanos kStopToSignal = kMillisecond;
constexpr uint32_t kLeastMajorFaults = 8;
constexpr size_t kLeastRecurringReclaims = 8;

class Accountant {
 public:
  Accountant(Inquiry& inquiry, uint32_t tid, Span hull)
      : inquiry_(inquiry),
        trace_(inquiry.trace),
        task_(trace_.TaskAt(tid, hull.end)),
        thread_(trace_.FindThread(tid)),
        hull_(hull),
        reclaims_(ItemsDuring(ItemsWith(trace_.reclaims, &Reclaim::tid, tid), hull)),
        bursts_(ItemsDuring(inquiry.disks.BurstsOf(tid), hull)) {}

  void Add(Span span) {
    const Span inside = span.Within(trace_.window());
    if (inside.length() < span.length()) {
      ledger_[Charge::Doubted(Doubt::kOutsideWindow)].Add(span, span.length() - inside.length());
    }
    if (inside.length() == 0) return;
    if (thread_ == nullptr) {
      const Doubt doubt = inquiry_.DoubtAbout(inside);
      return ledger_[Charge::Doubted(doubt == Doubt::kBrokenSwitches ? Doubt::kNoEvents : doubt)].Add(inside);
    }
    const auto intervals = ItemsDuring<StateInterval>(thread_->states, inside);
    if (!inquiry_.Afford(intervals.size())) return;
    for (const StateInterval& interval : intervals) AddAroundReclaims(interval, interval.span.Within(inside));
  }

  Ledger Finish() && {
    for (const auto& [device, waits] : disk_waits_) {
      ChargeDiskWaits(inquiry_, task_.kernel_thread ? 0 : task_.pid, device, waits, ledger_);
    }
    RecognizeFaults();
    RecognizeThrashing();
    return std::move(ledger_);
  }

 private:
  Charge Own(Cause cause) const { return inquiry_.Blame(cause, task_.tid, hull_.end); }

  void AddAroundReclaims(const StateInterval& interval, Span part) {
    const bool is_reclaiming = interval.state <= State::kBlocked && interval.state != State::kRunnable;
    const auto reclaims = is_reclaiming ? ItemsDuring(reclaims_, part) : std::span<const Reclaim>();
    if (!inquiry_.Afford(reclaims.size())) return;
    for (const Reclaim& reclaim : reclaims) {
      const Span reclaiming = reclaim.span.Within(part);
      AddPart(interval, {part.begin, reclaiming.begin});
      ledger_[kShortOfMemory].Add(reclaiming);
      part.begin = reclaiming.end;
    }
    AddPart(interval, part);
  }

  bool AddIfInBurst(const StateInterval& interval, Span part) {
    const auto bursts = ItemsDuring(bursts_, part);
    if (bursts.empty() || interval.span.length() > kBurstStep) return false;
    Share& share = ledger_[Own(Cause::kOwnIo)];
    share.Add(part);
    share.device = bursts.front().device;
    return true;
  }

  void AddPart(const StateInterval& interval, Span part) {
    if (part.length() <= 0) return;
    switch (interval.state) {
      case State::kRunning:
        if (!AddIfInBurst(interval, part)) ChargeRunning(inquiry_, task_.tid, interval.cpu, part, ledger_);
        return;
      case State::kRunnable:
        if (!AddIfInBurst(interval, part)) ChargeRunnable(inquiry_, *thread_, interval, part, ledger_);
        return;
      case State::kStopped:
        return AddStop(interval, part);
      case State::kAbsent:  // Whoever waits for a thread that is not born yet waits for its parent.
        if (interval.waker_tid == kUnknownTid) return ledger_[Charge::Doubted(Doubt::kNoEvents)].Add(part);
        return AddCharge({Cause::kLockWait, Party::kWaker, interval.waker_tid}, part);
      case State::kUnknown:
        return ledger_[Charge::Doubted(inquiry_.DoubtAbout(part))].Add(part);
      default:
        return AddWait(interval, part);
    }
  }

  void AddCharge(Charge charge, Span part) {
    if (part.length() <= 0) return;
    Share& share = ledger_[charge];
    share.Add(part);
    if (charge.goes_on()) share.waits.push_back(part);
  }

  void AddWait(const StateInterval& wait, Span part) {
    WaitReason reason = FindWaitReason(inquiry_, task_.tid, wait);
    if (reason.device != kNoDevice) {
      DiskWaits& waits = disk_waits_[reason.device];
      waits.spans.push_back(part);
      if (part.length() <= waits.longest.length()) return;
      waits.longest = part;
      waits.relays = std::move(reason.relays);
    } else if (reason.charge.cause != Cause::kUnknown || !AddIfInBurst(wait, part)) {
      const Nanos since = std::clamp(reason.since, part.begin, part.end);
      AddCharge(Charge::Doubted(Doubt::kKernelWork), {part.begin, since});
      AddCharge(reason.charge, {since, part.end});
    }
  }

  void AddStop(const StateInterval& stop, Span part) {
    const Signal* signal =
        inquiry_.LastJobSignal(task_.pid, std::min(stop.span.begin + kStopToSignal, stop.span.end - 1));
    if (signal == nullptr || signal->effect != SignalEffect::kStop) {
      return ledger_[Charge::Doubted(Doubt::kNoSender, Cause::kStopped)].Add(part);
    }
    Share& share =
        ledger_[signal->sender_tid != 0 ? inquiry_.Blame(Cause::kStopped, signal->sender_tid, signal->mono)
                                        : Charge{Cause::kStopped, Party::kSystem}];
    if (part.length() > share.longest.length()) share.signal = signal;
    share.Add(part);
  }

  // Between the samples of /proc on either side. A process that no earlier sweep saw had not started.
  uint32_t MajorFaults() const {
    const auto counts = ItemsWith(trace_.fault_counts, &FaultCount::pid, task_.pid);
    const auto before = ItemsBetween(counts, {-kNever, hull_.begin});
    const auto after = ItemsBetween(counts, {hull_.end, kNever});
    if (before.size() == counts.size()) return 0;
    const uint32_t first = before.empty() ? 0 : before.back().major_faults;
    const uint32_t last = (after.empty() ? counts.back() : after.front()).major_faults;
    return last > first ? last - first : 0;
  }

  // A thread's own reads are page faults if its process took about as many of those.
  void RecognizeFaults() {
    const auto own_io = ledger_.find(Own(Cause::kOwnIo));
    const uint32_t faults = own_io != ledger_.end() ? MajorFaults() : 0;
    const auto requests = inquiry_.disks.RequestsEnding(hull_);
    if (faults < kLeastMajorFaults || !inquiry_.Afford(requests.size())) return;
    uint64_t reads = 0, others = 0;
    for (const Request& request : requests) {
      if (request.tid == task_.tid) ++(request.operation == events::Operation::kRead ? reads : others);
    }
    // One fault can read ahead with a few requests.
    if (reads <= others || uint64_t{faults} * 4 < reads) return;
    auto moved = ledger_.extract(own_io);
    moved.key().cause = Cause::kPageFaults;
    moved.mapped().major_faults = faults;
    ledger_.insert(std::move(moved));
  }

  // A thread that has to reclaim again and again also spends its time on getting back what was taken.
  void RecognizeThrashing() {
    if (reclaims_.size() < kLeastRecurringReclaims || !ledger_.contains(kShortOfMemory)) return;
    if ((reclaims_.back().span.end - reclaims_.front().span.begin) * 2 < hull_.length()) return;
    Share& pressure = ledger_[kShortOfMemory];
    const Nanos reclaiming = pressure.time;
    for (const Charge charge : {Own(Cause::kPageFaults), Own(Cause::kOwnIo), Own(Cause::kOwnCpu),
                                Charge::Doubted(Doubt::kNoRequest)}) {
      const auto share = ledger_.find(charge);
      if (share == ledger_.end()) continue;
      if (charge.cause != Cause::kPageFaults && reclaiming < share->second.time / 5) continue;
      pressure.time += share->second.time;
      pressure.major_faults += share->second.major_faults;
      ledger_.erase(share);
    }
  }

  Inquiry& inquiry_;
  const Trace& trace_;
  const Task task_;
  const Thread* const thread_;
  const Span hull_;
  const std::span<const Reclaim> reclaims_;
  const std::span<const Burst> bursts_;
  std::map<uint32_t, DiskWaits> disk_waits_;  // By device.
  Ledger ledger_;
};

}  // namespace

Ledger AccountFor(Inquiry& inquiry, uint32_t tid, std::span<const Span> spans) {
  if (spans.empty()) return {};
  Accountant accountant(inquiry, tid, {spans.front().begin, spans.back().end});
  for (const Span span : spans) accountant.Add(span);
  return std::move(accountant).Finish();
}

void AddStates(Inquiry& inquiry, uint32_t tid, Span span, Breakdown& breakdown) {
  breakdown.unknown += span.length();
  const Thread* thread = inquiry.trace.FindThread(tid);
  if (thread == nullptr) return;
  const auto intervals = ItemsDuring<StateInterval>(thread->states, span);
  if (!inquiry.Afford(intervals.size())) return;
  // In the order of State.
  Nanos* const sums[] = {&breakdown.running, &breakdown.runnable, &breakdown.sleeping, &breakdown.io,
                         &breakdown.stopped};
  for (const StateInterval& interval : intervals) {
    if (interval.state > State::kStopped) continue;
    const Nanos time = interval.span.Within(span).length();
    *sums[static_cast<size_t>(interval.state)] += time;
    breakdown.unknown -= time;
  }
}

}  // namespace jankbox::analysis
