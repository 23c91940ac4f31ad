#include "replay/shim/system/signals.h"

#include <ucontext.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "replay/shim/call/call.h"
#include "replay/shim/dual/early_results.h"
#include "replay/shim/kernel.h"
#include "replay/shim/log/serial.h"
#include "replay/shim/log/writer.h"

namespace jankbox::shim {
namespace {

constexpr int kReminderSignal = 61;     // A real-time signal that neither qemu-user nor valgrind keeps.
constexpr size_t kSignalInfoSize = 48;  // The rest of a siginfo_t is padding.
constexpr uint64_t kAllSignals = ~uint64_t{0};

constinit struct sigaction program_actions[NSIG] = {};
constinit Hook signal_arrival("signal_arrives");
constinit thread_local siginfo_t deferred[4] = {};
constinit thread_local int reminder_timer = -1;
constinit thread_local int interrupting_timer = -1;
constinit thread_local int last_restart_flag = 0;

uint64_t ChangeMask(int how, uint64_t signals) {
  uint64_t before = 0;
  Syscall(SYS_rt_sigprocmask, how, &signals, &before, sizeof signals);
  return before;
}

bool HasHandler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

// Suspends the call that the thread is in, for an event and a handler.
void LogAndHandle(siginfo_t* info, void* context) {
  const Thread call = self;
  self.interruptible = self.in_real_call = false;
  SignalFence();
  StopInterrupting();
  StopEarlyResults();
  ReleaseOutputLock();
  TakeTurn();
  BeginRecord(signal_arrival, {}, info->si_signo, 0);
  BeginItem(kSignalInfoSize);
  Append(info, kSignalInfoSize);
  CommitRecord();
  RunHandler(info->si_signo, info, context);
  if (!call.has_turn) GiveUpTurn();
  if (call.has_output_lock) TakeOutputLock();
  self.in_real_call = call.in_real_call;
  self.interruptible = call.interruptible;
}

// Runs when a signal has been deferred for a second, or to interrupt a blocked call.
void OnReminder(int /*number*/) {
  if (self.deferred_signals == 0 || (self.depth != 0 && !self.in_real_call)) return;
  if (self.depth == 0) Abandon("a signal arrived while the program ran for a second without a call");
  const int saved_errno = errno;
  const Bypass bypass;
  DeliverDeferredSignals();
  errno = saved_errno;
}

// Starts a timer that signals this thread once in each `period`, and returns its id.
int StartReminder(timespec period, int restart_flag) {
  const Bypass bypass;
  struct sigaction action {};
  action.sa_handler = OnReminder;
  action.sa_flags = restart_flag | SA_NODEFER;
  sigaction(kReminderSignal, &action, nullptr);
  sigevent event{};
  event.sigev_signo = kReminderSignal;
  event.sigev_notify = SIGEV_THREAD_ID;
  event._sigev_un._tid = static_cast<pid_t>(Syscall(SYS_gettid));
  const itimerspec schedule{period, period};
  int timer = -1;
  if (Syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
    Syscall(SYS_timer_settime, timer, 0, &schedule, nullptr);
  return timer;
}

void Defer(const siginfo_t& info) {
  const uint64_t mask = ChangeMask(SIG_BLOCK, kAllSignals);
  const auto same = [&](const siginfo_t& other) { return other.si_signo == info.si_signo; };
  // The kernel too merges a standard signal with one that is pending.
  if (info.si_signo >= __SIGRTMIN || std::none_of(deferred, deferred + self.deferred_signals, same)) {
    if (self.deferred_signals == 0) reminder_timer = StartReminder({1, 0}, SA_RESTART);
    deferred[self.deferred_signals++] = info;
  }
  ChangeMask(SIG_SETMASK, mask);
}

void OnSignal(int number, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  if (self.deferred_signals == std::size(deferred))
    Abandon("signals arrived faster than the program made calls");
  const bool is_crash =
      replay::IsCrash(number) && (info->si_code > 0 || (number == SIGABRT && self.depth == 0));
  if (CurrentMode() != Mode::kRecord || IsAbandoned() || is_crash) {
    const struct sigaction& action = program_actions[number];
    if (HasHandler(action)) action.sa_sigaction(number, info, context);
    return;
  }
  if (self.id == 0) {
    const long main_thread = Syscall(SYS_getpid);
    if (main_thread != Syscall(SYS_gettid)) Syscall(SYS_tgkill, main_thread, main_thread, number);
  } else if (self.interruptible) {
    LogAndHandle(info, context);
  } else {
    Defer(*info);
  }
  errno = saved_errno;
}

}  // namespace

void RunHandler(int number, siginfo_t* info, void* context) {
  if (number <= 0 || number >= NSIG || !HasHandler(program_actions[number])) return;
  static constinit ucontext_t no_context{};
  const Thread call = self;
  self.depth = 0;
  self.in_stdio = false;
  SignalFence();
  program_actions[number].sa_sigaction(number, info, context != nullptr ? context : &no_context);
  self.depth = call.depth;
  self.in_stdio = call.in_stdio;
  SignalFence();
}

void DeliverDeferredSignals() {
  for (;;) {
    const uint64_t mask = ChangeMask(SIG_BLOCK, kAllSignals);
    if (self.deferred_signals == 0) {
      ChangeMask(SIG_SETMASK, mask);
      return;
    }
    siginfo_t info = deferred[0];
    std::copy_n(deferred + 1, --self.deferred_signals, deferred);
    if (self.deferred_signals == 0) Syscall(SYS_timer_delete, reminder_timer);
    const struct sigaction& action = program_actions[info.si_signo];
    const uint64_t itself = (action.sa_flags & SA_NODEFER) != 0 ? 0 : uint64_t{1} << (info.si_signo - 1);
    ChangeMask(SIG_SETMASK, mask | action.sa_mask.__val[0] | itself);
    LogAndHandle(&info, nullptr);
    ChangeMask(SIG_SETMASK, mask);
    self.must_interrupt = true;
    last_restart_flag = action.sa_flags & SA_RESTART;
  }
}

void StartInterrupting() { interrupting_timer = StartReminder({0, 10'000'000}, last_restart_flag); }

void StopInterrupting() {
  if (interrupting_timer >= 0) Syscall(SYS_timer_delete, interrupting_timer);
  interrupting_timer = -1;
  self.must_interrupt = false;
}

JB_WRAP(int, sigaction, kPlain, int number, const struct sigaction* action, struct sigaction* before) {
  Call call(hook_sigaction, JB_CALLER);
  const bool valid = number > 0 && number < NSIG;
  struct sigaction old {};
  const auto install = [&] {
    const struct sigaction program_old = valid ? program_actions[number] : old;
    struct sigaction real = action != nullptr ? *action : old;
    if (call && valid && action != nullptr) program_actions[number] = *action;
    if (call && HasHandler(real) && !Replaying()) {
      real.sa_sigaction = OnSignal;
      real.sa_flags |= SA_SIGINFO;
    }
    const bool applies = !call || !Replaying() || replay::IsCrash(number);
    const int result = applies ? JB_REAL(sigaction)(number, action != nullptr ? &real : nullptr, &old) : 0;
    if (old.sa_sigaction == OnSignal || (call && Replaying())) old = program_old;
    return result;
  };
  const long result = call ? call.Number(number).Number(action != nullptr).Run(install) : install();
  if (call && result == 0) {
    if (Replaying()) install();
    // A disposition may be inherited, or reset by the kernel.
    enum { kDefault, kIgnored, kHandled };
    const int64_t kind = call.Transfer(HasHandler(old)             ? kHandled
                                       : old.sa_handler == SIG_IGN ? kIgnored
                                                                   : kDefault);
    if (kind != kHandled) old.sa_handler = kind == kIgnored ? SIG_IGN : SIG_DFL;
  }
  if (result == 0 && before != nullptr) *before = old;
  return static_cast<int>(result);
}
JB_ALIAS(__sigaction, sigaction);

static sighandler_t SetHandler(int number, sighandler_t handler, int flags) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  return jb_sigaction(number, &action, &action) == 0 ? action.sa_handler : SIG_ERR;
}

JB_WRAP(sighandler_t, signal, kPlain, int number, sighandler_t handler) {
  return SetHandler(number, handler, SA_RESTART);
}
JB_ALIAS(bsd_signal, signal);

JB_WRAP(sighandler_t, sysv_signal, kPlain, int number, sighandler_t handler) {
  return SetHandler(number, handler, SA_RESETHAND | SA_NODEFER);
}
JB_ALIAS(__sysv_signal, sysv_signal);

JB_WRAP(sighandler_t, sigset, kPlain, int number, sighandler_t handler) {
  sigset_t only, blocked;
  sigemptyset(&only);
  if (sigaddset(&only, number) != 0) return SIG_ERR;
  struct sigaction old {};
  if (handler == SIG_HOLD) {
    jb_sigaction(number, nullptr, &old);
  } else if ((old.sa_handler = SetHandler(number, handler, 0)) == SIG_ERR) {
    return SIG_ERR;
  }
  sigprocmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &only, &blocked);
  return sigismember(&blocked, number) != 0 ? SIG_HOLD : old.sa_handler;
}

}  // namespace jankbox::shim
