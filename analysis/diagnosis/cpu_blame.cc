#include "analysis/diagnosis/cpu_blame.h"

namespace jankbox::analysis {
namespace {

// An idle CPU takes up a ready thread well within this, unless a quota or a hypervisor holds it back.
constexpr Nanos kSlowestDispatch = 2 * kMillisecond;
constexpr Charge kThrottled{Cause::kCpuThrottled, Party::kSystem};

std::span<const Occupancy> OccupantsDuring(Inquiry& inquiry, uint16_t cpu, Span span) {
  if (cpu >= inquiry.trace.cpus.size()) return {};
  const auto occupants = ItemsDuring<Occupancy>(inquiry.trace.cpus[cpu].occupants, span);
  return inquiry.Afford(occupants.size()) ? occupants : std::span<const Occupancy>();
}

Nanos LongIdleTime(Inquiry& inquiry, uint16_t cpu, Span span) {
  Nanos idle = 0;
  for (const Occupancy& occupant : OccupantsDuring(inquiry, cpu, span)) {
    const Nanos time = occupant.span.Within(span).length();
    if (occupant.tid == kIdleTid && time >= kSlowestDispatch) idle += time;
  }
  return idle;
}

bool WasMovedAway(Inquiry& inquiry, uint16_t cpu, Nanos left_at) {
  const auto next = OccupantsDuring(inquiry, cpu, {left_at, left_at + 1});
  if (next.empty()) return false;
  const Task task = inquiry.trace.TaskAt(next.front().tid, left_at);
  return task.kernel_thread && inquiry.trace.Text(task.name).starts_with("migration/");
}

// Migrations are not recorded. A preempted thread waits where it was until another CPU pulls it over, and a
// woken one where it runs next; but not on a CPU that was idle while the other was not.
uint16_t CpuWaitedFor(Inquiry& inquiry, const Thread& thread, const StateInterval& interval, Span part) {
  const size_t place = &interval - thread.states.data();
  const auto ran_at = [&](size_t back) {
    const bool ran = place >= back && thread.states[place - back].state == State::kRunning;
    return ran ? thread.states[place - back].cpu : kNoCpu;
  };
  const bool preempted = ran_at(1) != kNoCpu;
  const uint16_t last = preempted ? ran_at(1) : ran_at(2);
  const uint16_t next = interval.cpu;
  if (last == kNoCpu || next == kNoCpu || last == next) return next != kNoCpu ? next : last;
  const bool stayed = preempted && !WasMovedAway(inquiry, last, interval.span.begin);
  const uint16_t likely = stayed ? last : next;
  const uint16_t other = stayed ? next : last;
  return LongIdleTime(inquiry, other, part) < LongIdleTime(inquiry, likely, part) ? other : likely;
}

}  // namespace

void ChargeRunning(Inquiry& inquiry, uint32_t tid, uint16_t cpu, Span part, Ledger& ledger) {
  const auto limits = ItemsWith(inquiry.trace.clock_limits, &ClockLimit::cpu, cpu);
  const auto earlier = ItemsBetween(limits, {-kNever, part.begin});
  const auto changes = ItemsBetween(limits, {part.begin + 1, part.end});
  double share = earlier.empty() ? 1 : earlier.back().share;
  double added = 0;
  Nanos from = part.begin;
  if (!inquiry.Afford(changes.size())) return;
  for (const ClockLimit& change : changes) {
    added += static_cast<double>(change.mono - std::exchange(from, change.mono)) * (1 - share);
    share = change.share;
  }
  const auto throttled = static_cast<Nanos>(added + static_cast<double>(part.end - from) * (1 - share));
  if (throttled > 0) ledger[kThrottled].Add(part, throttled);
  ledger[inquiry.Blame(Cause::kOwnCpu, tid, part.begin)].Add(part, part.length() - throttled);
}

void ChargeRunnable(Inquiry& inquiry, const Thread& thread, const StateInterval& interval, Span part,
                    Ledger& ledger) {
  const uint16_t cpu = CpuWaitedFor(inquiry, thread, interval, part);
  // If it was not even let onto an idle CPU, those that ran in between did not keep it off.
  if (LongIdleTime(inquiry, cpu, part) > part.length() / 10) return ledger[kThrottled].Add(part);
  const auto occupants = OccupantsDuring(inquiry, cpu, part);
  if (occupants.empty()) return ledger[Charge::Doubted(Doubt::kNoEvents, Cause::kCpuContention)].Add(part);
  for (const Occupancy& occupant : occupants) {
    const Span held = occupant.span.Within(part);
    const Charge charge = occupant.tid == kUnknownTid ? Charge::Doubted(inquiry.DoubtAbout(held))
                          : occupant.tid == kIdleTid
                              ? Charge{Cause::kCpuContention, Party::kSystem}
                              : inquiry.Blame(Cause::kCpuContention, occupant.tid, held.end - 1);
    ledger[charge].Add(held);
  }
}

}  // namespace jankbox::analysis
