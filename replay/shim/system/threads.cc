// Threads are numbered in the order of their creation, and really run in replay.
#include <pthread.h>
#include <sched.h>
#include <threads.h>

#include <cerrno>
#include <cstdlib>

#include "replay/shim/call/call.h"
#include "replay/shim/loaded_objects.h"
#include "replay/shim/log/reader.h"
#include "replay/shim/log/serial.h"
#include "replay/shim/log/writer.h"
#include "replay/shim/start.h"

namespace jankbox::shim {
namespace {

struct ThreadStart {
  void* (*routine)(void*);
  void* argument;
  uint32_t id;  // 0 for a thread that is not the program's.
};

constinit Hook thread_start("thread_start");
constinit Hook thread_end("thread_end");
constinit std::atomic<uint32_t> last_thread_id{replay::kMainThread};
constinit pthread_key_t end_key = 0;

// The destructors of pthread keys run in rounds. This one re-arms itself until the program's own have run,
// and leaves the last round to sanitizers.
void OnThreadEnd(void* round) {
  if (const auto number = reinterpret_cast<uintptr_t>(round); number < 3) {
    pthread_setspecific(end_key, reinterpret_cast<void*>(number + 1));
    return;
  }
  bool is_last = false;
  if (Call call(thread_end, nullptr); call) {
    call.Run(0);
    is_last = --process.live_threads == 0;
  }
  // The last thread exits the process after a pthread_exit in main. libc would leave that to whichever thread
  // happened to be slowest.
  if (is_last) std::exit(0);
  self.depth = 1;
  self.id = 0;
  Replaying() ? PassTurn() : GiveUpTurn();
}

void* RunThread(void* pointer) {
  self.depth = 1;
  const ThreadStart start = *static_cast<ThreadStart*>(pointer);
  std::free(pointer);
  if (start.id != 0) {
    self.id = start.id;
    WatchThreadEnd();
    self.depth = 0;
    if (Call call(thread_start, nullptr); call) call.Run(0);
  }
  return start.routine(start.argument);
}

// Returns the id of the thread that is about to start.
uint32_t LogThreadCreation(Hook& hook, const void* caller) {
  Call call(hook, caller);
  if (!call) return 0;
  const auto id = static_cast<uint32_t>(call.Run([] { return ++last_thread_id; }));
  ++process.live_threads;
  if (process.threaded) return id;
  call.Finish();
  if (Replaying()) DelayCrashUntilLogEnd();
  process.threaded = true;
  return id;
}

struct OnceRun {
  Call& call;
  void (*routine)();
};
constinit thread_local OnceRun* once_run = nullptr;

void RunOnce() {
  const OnceRun run = *once_run;
  if (!Replaying()) run.call.Leave(true);
  run.call.Finish();
  run.routine();
}

}  // namespace

void WatchThreadEnd() {
  if (self.id == replay::kMainThread) pthread_key_create(&end_key, OnThreadEnd);
  pthread_setspecific(end_key, reinterpret_cast<void*>(1));
}

JB_WRAP(int, pthread_create, kPlain, pthread_t* thread, const pthread_attr_t* attributes,
        void* (*routine)(void*), void* argument) {
  const uint32_t id = LogThreadCreation(hook_pthread_create, JB_CALLER);
  if (CurrentMode() < Mode::kRecord) return JB_REAL(pthread_create)(thread, attributes, routine, argument);
  const Bypass bypass;
  auto* start = static_cast<ThreadStart*>(std::malloc(sizeof(ThreadStart)));
  if (start != nullptr) *start = {routine, argument, id};
  const int error = start != nullptr ? JB_REAL(pthread_create)(thread, attributes, RunThread, start) : EAGAIN;
  if (error == 0) return 0;
  std::free(start);
  if (id != 0 && Replaying()) Diverge(replay::Progress::kCannotRepeat, {hook_pthread_create});
  if (id != 0) Abandon("the program could not start a thread");
  return error;
}

// The routine's int comes back in the same register as a pointer.
JB_WRAP(int, thrd_create, kPlain, pthread_t* thread, void* (*routine)(void*), void* argument) {
  return jb_pthread_create(thread, nullptr, routine, argument) == 0 ? thrd_success : thrd_error;
}

// The event's result says whether this thread ran the routine.
JB_WRAP(int, pthread_once, kPlain, pthread_once_t* control, void (*routine)()) {
  if (!process.threaded || IsUnwinder(JB_CALLER)) return JB_REAL(pthread_once)(control, routine);
  Call call(hook_pthread_once, JB_CALLER);
  if (!call) return JB_REAL(pthread_once)(control, routine);
  OnceRun run{call, routine};
  const bool may_run = !Replaying() || call.Fetch() != 0;
  if (!Replaying()) {
    call.Enter();
    constexpr int kInProgress = 1;  // glibc's bit.
    if ((__atomic_load_n(control, __ATOMIC_RELAXED) & kInProgress) != 0) GiveUpTurn();
  }
  once_run = &run;
  const int result = JB_REAL(pthread_once)(control, may_run ? RunOnce : routine);
  once_run = nullptr;
  if (call && !Replaying()) call.Leave(false);
  return result;
}
JB_ALIAS(call_once, pthread_once);

// Spin loops call sched_yield any number of times, so it is an event only in serial mode, where it must pass
// the turn.
JB_WRAP(int, sched_yield, kBlocks) {
  if (!process.serial) return JB_REAL(sched_yield)();
  Call call(hook_sched_yield, JB_CALLER);
  return call ? call.Run(JB_REAL(sched_yield)) : JB_REAL(sched_yield)();
}
JB_ALIAS(thrd_yield, sched_yield);

}  // namespace jankbox::shim
