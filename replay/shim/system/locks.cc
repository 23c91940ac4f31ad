// Taking a lock is an event, and releasing it is not. Replay waits for the event's turn and then really takes
// the lock, so that memory is ordered as before and TSan sees the same edges.
#include "replay/shim/system/locks.h"

#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

#include <cerrno>

#include "replay/shim/call/table.h"
#include "replay/shim/log/reader.h"

namespace jankbox::shim {
namespace {

enum Waits : bool { kNever, kMayWait };

bool Acquired(long result) { return result == 0 || result == EOWNERDEAD; }

// `take` is the function that waits for as long as it takes, and `attempt` the one that never waits.
long Acquire(Hook& hook, const Words& words, const void* caller, Waits waits, Hook& take, Hook* attempt) {
  Call call(hook, caller);
  if (!call) return CallReal(hook, words);
  const long result = call.Run([&] {
    if (waits == kMayWait && process.serial && attempt != nullptr) {
      // Passing the turn costs a switch of threads, so first try to take the lock without waiting.
      if (const int quick = static_cast<int>(CallReal(*attempt, words)); Acquired(quick)) return quick;
      errno = 0;
    }
    if (waits == kMayWait) Call::Block();
    return static_cast<int>(CallReal(hook, words));
  });
  if (Replaying() && Acquired(result)) CallReal(take, words);
  return result;
}

long WaitForCondition(Hook& hook, const Words& words, const void* caller, Hook& take) {
  Call call(hook, caller);
  if (!call) return CallReal(hook, words);
  auto* mutex = reinterpret_cast<pthread_mutex_t*>(words[1]);
  const bool released = Replaying() && pthread_mutex_unlock(mutex) == 0;
  const long result = call.Run([&] { return static_cast<int>(CallReal(hook, words)); });
  if (released) CallReal(take, {words[1]});
  return result;
}

}  // namespace

// With one thread, a lock's result needs no log. A semaphore's may: a signal's handler can post it.
#define JB_ACQUIRE(name, always, waits, take, attempt)                                    \
  JB_WRAP(long, name, kPlain, JB_WORDS) {                                                 \
    if (!(always) && !process.threaded) return CallReal(hook_##name, {a, b, c, d, e, f}); \
    return Acquire(hook_##name, {a, b, c, d, e, f}, JB_CALLER, waits, take, attempt);     \
  }                                                                                       \
  static_assert(true)

// JB_LOCK hooks a function that waits for a lock and its variant that only tries. JB_TIMED adds a variant
// with a timeout.
#define JB_LOCK(name, try_name, always)                                \
  static constinit Hook take_##name(#name), attempt_##name(#try_name); \
  JB_ACQUIRE(name, always, kMayWait, take_##name, &attempt_##name);    \
  JB_ACQUIRE(try_name, always, kNever, take_##name, nullptr)
#define JB_TIMED(name, family) JB_ACQUIRE(name, true, kMayWait, take_##family, &attempt_##family)

JB_LOCK(pthread_mutex_lock, pthread_mutex_trylock, false);
JB_TIMED(pthread_mutex_timedlock, pthread_mutex_lock);
JB_TIMED(pthread_mutex_clocklock, pthread_mutex_lock);
JB_LOCK(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, false);
JB_TIMED(pthread_rwlock_timedrdlock, pthread_rwlock_rdlock);
JB_TIMED(pthread_rwlock_clockrdlock, pthread_rwlock_rdlock);
JB_LOCK(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, false);
JB_TIMED(pthread_rwlock_timedwrlock, pthread_rwlock_wrlock);
JB_TIMED(pthread_rwlock_clockwrlock, pthread_rwlock_wrlock);
JB_LOCK(pthread_spin_lock, pthread_spin_trylock, false);
JB_LOCK(mtx_lock, mtx_trylock, false);
JB_TIMED(mtx_timedlock, mtx_lock);
JB_LOCK(sem_wait, sem_trywait, true);
JB_TIMED(sem_timedwait, sem_wait);
JB_TIMED(sem_clockwait, sem_wait);
JB_LOCK(pthread_join, pthread_tryjoin_np, false);
JB_TIMED(pthread_timedjoin_np, pthread_join);
JB_TIMED(pthread_clockjoin_np, pthread_join);
JB_ACQUIRE(thrd_join, false, kMayWait, hook_thrd_join, nullptr);
JB_ROW(sem_getvalue, kPlain, kInt, Ignored, Out<int>);

#define JB_CONDITION(name, family)                                                      \
  JB_WRAP(long, name, kBlocks, JB_WORDS) {                                              \
    return WaitForCondition(hook_##name, {a, b, c, d, e, f}, JB_CALLER, take_##family); \
  }                                                                                     \
  static_assert(true)

JB_CONDITION(pthread_cond_wait, pthread_mutex_lock);
JB_CONDITION(pthread_cond_timedwait, pthread_mutex_lock);
JB_CONDITION(pthread_cond_clockwait, pthread_mutex_lock);
JB_CONDITION(cnd_wait, pthread_mutex_lock);
JB_CONDITION(cnd_timedwait, pthread_mutex_lock);

JB_WRAP(int, pthread_barrier_wait, kBlocks, pthread_barrier_t* barrier) {
  const auto wait = [&] { return JB_REAL(pthread_barrier_wait)(barrier); };
  Call call(hook_pthread_barrier_wait, JB_CALLER);
  if (!call) return wait();
  if (Replaying()) {
    PassTurn();
    wait();
  }
  return call.Run(wait);
}

JB_ACQUIRE(ftrylockfile, false, kNever, hook_ftrylockfile, nullptr);

static void LockFile(Hook& hook, FILE* file, const void* caller) {
  const Words words = {reinterpret_cast<long>(file)};
  Call call(hook, caller);
  if (call) {
    call.Run([&] {
      if (static_cast<int>(CallReal(hook_ftrylockfile, words)) == 0) return 0;
      Call::Block();
      CallReal(hook, words);
      return 0;
    });
    if (!Replaying()) return;
  }
  CallReal(hook, words);
}

JB_WRAP(void, flockfile, kPlain, FILE* file) {
  return process.threaded ? LockFile(hook_flockfile, file, JB_CALLER) : JB_REAL(flockfile)(file);
}

OrderedFile::OrderedFile(FILE* file, const void* caller) : file_(process.threaded ? file : nullptr) {
  if (file_ != nullptr) LockFile(hook_flockfile, file_, caller);
}

OrderedFile::~OrderedFile() {
  if (file_ != nullptr) funlockfile(file_);
}

}  // namespace jankbox::shim
