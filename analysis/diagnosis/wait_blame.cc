#include "analysis/diagnosis/wait_blame.h"

#include <string_view>

namespace jankbox::analysis {
namespace {

using events::Context;

constexpr size_t kMaxRelays = 4;
constexpr size_t kMaxPreemptionsOfRelay = 256;
constexpr Nanos kSignalToWaking = kMillisecond;
// Below this, the steps before and after a request take as long as the device does.
constexpr Nanos kShortDiskWait = kMillisecond;

// Where a wake-up began, behind any kernel threads that only passed it on.
struct WakeOrigin {
  const StateInterval* wait = nullptr;  // The last relay's; or, with no relay, the thread's own.
  const Request* completion = nullptr;
  std::vector<uint32_t> relays;
};

bool IsWokenByTask(const StateInterval& wait) {
  return wait.context == Context::kTask && wait.waker_tid != kUnknownTid && wait.waker_tid != kIdleTid;
}

bool IsWokenByProgram(const Trace& trace, const StateInterval& wait) {
  return IsWokenByTask(wait) && !trace.TaskAt(wait.waker_tid, wait.span.end).kernel_thread;
}

// The wait that a thread which is on a CPU at `mono` last came out of.
const StateInterval* LastWaitBefore(Inquiry& inquiry, uint32_t tid, Nanos mono) {
  const Thread* thread = inquiry.trace.FindThread(tid);
  if (thread == nullptr) return nullptr;
  size_t place = thread->states.size() - thread->From(mono).size();
  for (size_t steps = 0; place-- > 0 && steps < kMaxPreemptionsOfRelay && inquiry.Afford(0); ++steps) {
    const StateInterval& interval = thread->states[place];
    if (interval.state != State::kRunning && interval.state != State::kRunnable) return &interval;
  }
  return nullptr;
}

WakeOrigin TraceBack(Inquiry& inquiry, const StateInterval& wait) {
  WakeOrigin origin{&wait};
  while (origin.wait->waker_tid != kUnknownTid && !IsWokenByProgram(inquiry.trace, *origin.wait)) {
    const StateInterval& last = *origin.wait;
    if (origin.completion == nullptr)
      origin.completion = inquiry.disks.CompletionBefore(last.span.end, last.cpu);
    if (!IsWokenByTask(last) || origin.relays.size() == kMaxRelays) break;
    origin.relays.push_back(last.waker_tid);
    const StateInterval* earlier = LastWaitBefore(inquiry, last.waker_tid, last.span.end);
    if (earlier == nullptr) break;
    origin.wait = earlier;
  }
  return origin;
}

uint32_t DeviceWaitedFor(Inquiry& inquiry, const Task& task, const StateInterval& wait,
                         const Request* completion) {
  const Nanos length = wait.span.length();
  // An interruptible sleep is for a disk only in calls such as io_getevents, on the thread's own request.
  if (completion != nullptr && (wait.state == State::kBlocked || completion->tid == task.tid)) {
    const Nanos busy = inquiry.disks.LoadDuring(completion->device, wait.span).busy;
    if (busy * 2 >= length || length < kShortDiskWait) return completion->device;
  }
  if (wait.state != State::kBlocked || !inquiry.Afford(inquiry.trace.devices.size())) return kNoDevice;
  // No completion ended it: it goes on, or the kernel paused the thread for dirtying pages too fast.
  uint32_t best = kNoDevice;
  Nanos best_score = 0;
  for (uint32_t device = 0; device < inquiry.trace.devices.size(); ++device) {
    const DiskActivity::Load load = inquiry.disks.LoadDuring(device, wait.span);
    const bool uses = inquiry.disks.Uses(task.pid, device);
    const bool goes_on = wait.span.end >= inquiry.trace.manifest.end;
    const Nanos explained = uses ? load.busy : goes_on ? load.stalled : 0;
    const Nanos score = explained + (uses ? length : 0);
    if (explained * 2 < length || score <= best_score) continue;
    best = device;
    best_score = score;
  }
  return best;
}

// Whoever kills or stops a thread wakes it, and held nothing that it waited for.
bool IsEndedBySignal(Inquiry& inquiry, const Task& task, const StateInterval& wait) {
  const Nanos end = wait.span.end;
  const auto near =
      ItemsBetween<Signal>(inquiry.trace.signals, {end - kSignalToWaking, end + kSignalToWaking});
  return inquiry.Afford(near.size()) && std::any_of(near.begin(), near.end(), [&](const Signal& signal) {
           return signal.sender_tid == wait.waker_tid &&
                  inquiry.trace.TaskAt(signal.target_tid, end).pid == task.pid;
         });
}

// A sample shows one moment. If someone else let the thread go, the lock was passed on after that, and the
// last holder's own wait leads back to the earlier ones. A file lock's owner is a whole process.
bool ChangedHands(const Trace& trace, const StateInterval& wait, const ThreadSample& sample) {
  return IsWokenByProgram(trace, wait) && wait.waker_tid != sample.owner_tid &&
         trace.TaskAt(wait.waker_tid, wait.span.end).pid != sample.owner_tid;
}

// For a wait with no wake-up to follow, from the kernel function that a sample found it in.
Charge ChargeBySample(Inquiry& inquiry, const Task& task, const StateInterval& wait,
                      const ThreadSample* sample) {
  const Trace& trace = inquiry.trace;
  if (wait.state == State::kUnseen) return Charge::Doubted(Doubt::kNoEvents);
  if (wait.state == State::kBlocked) return Charge::Doubted(Doubt::kNoRequest);
  const auto is_in = [&](std::string_view name) {
    return sample != nullptr && (trace.Text(sample->wait_function).find(name) != std::string::npos ||
                                 trace.Text(sample->kernel_stack).find(name) != std::string::npos);
  };
  if (is_in("nanosleep")) return inquiry.Blame(Cause::kSleep, task.tid, wait.span.begin);
  for (const std::string_view name :
       {"futex", "pipe_", "unix_", "do_wait", "flock", "fcntl_setlk", "eventfd", "semtimedop"}) {
    if (is_in(name)) return Charge::Doubted(Doubt::kNoOwner, Cause::kLockWait);
  }
  const bool ended = wait.waker_tid == kUnknownTid && wait.span.end < trace.manifest.end;
  return Charge::Doubted(ended ? Doubt::kNoWaker : Doubt::kStillWaiting);
}

// For a wait that an interrupt or a kernel thread ended, and no recorded request explains.
WaitReason ReasonInKernel(Inquiry& inquiry, const Task& task, const StateInterval& wait,
                          const WakeOrigin& origin) {
  const Nanos began_at = origin.wait->span.end;
  // Workers serve everyone, so only what one did after it was last woken can have been for this thread.
  if (wait.span.end - began_at > wait.span.length() / 2) {
    return {.charge = {Cause::kLockWait, Party::kWaker, wait.waker_tid}, .since = began_at};
  }
  if (IsWokenByProgram(inquiry.trace, *origin.wait) && origin.wait->waker_tid != task.tid) {
    return {.charge = {Cause::kLockWait, Party::kWaker, origin.wait->waker_tid}};
  }
  if (wait.state == State::kUnseen) return {Charge::Doubted(Doubt::kNoEvents)};
  if (wait.state == State::kBlocked) return {Charge::Doubted(Doubt::kNoRequest)};
  if (task.kernel_thread || origin.wait->context == Context::kTask)
    return {Charge::Doubted(Doubt::kKernelWork)};
  return {inquiry.Blame(Cause::kSleep, task.tid, wait.span.begin)};
}

}  // namespace

WaitReason FindWaitReason(Inquiry& inquiry, uint32_t tid, const StateInterval& wait) {
  const Task task = inquiry.trace.TaskAt(tid, wait.span.begin);
  const ThreadSample* sample = inquiry.SampleDuring(tid, wait.span);
  const bool woken = wait.waker_tid != kUnknownTid && !IsEndedBySignal(inquiry, task, wait);
  if (sample != nullptr && sample->owner_tid != 0 && !(woken && ChangedHands(inquiry.trace, wait, *sample))) {
    if (sample->owner_gone) return {{Cause::kDeadlock, Party::kProcess, sample->pid}};
    return {{Cause::kLockWait, Party::kOwner, sample->owner_tid}};
  }
  if (inquiry.trace.switches.empty()) return {Charge::Doubted(Doubt::kNoScheduler)};
  if (woken && IsWokenByProgram(inquiry.trace, wait))
    return {{Cause::kLockWait, Party::kWaker, wait.waker_tid}};

  WakeOrigin origin = woken ? TraceBack(inquiry, wait) : WakeOrigin{&wait};
  const uint32_t device = DeviceWaitedFor(inquiry, task, wait, origin.completion);
  if (device != kNoDevice) return {.device = device, .relays = std::move(origin.relays)};
  if (!woken) return {ChargeBySample(inquiry, task, wait, sample)};
  return ReasonInKernel(inquiry, task, wait, origin);
}

}  // namespace jankbox::analysis
