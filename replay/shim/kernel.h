// System calls that pass neither through the shim nor through a sanitizer, and leave errno alone.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <ctime>

namespace jankbox::shim {

inline long RawSyscall(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0, long f = 0) {
#if defined(__x86_64__)
  register long r10 asm("r10") = d, r8 asm("r8") = e, r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x8 asm("x8") = number, x0 asm("x0") = a, x1 asm("x1") = b, x2 asm("x2") = c;
  register long x3 asm("x3") = d, x4 asm("x4") = e, x5 asm("x5") = f;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
#endif
}

// Returns the result, or -errno.
template <class... Args>
long Syscall(long number, Args... args) {
  return RawSyscall(number, (long)args...);
}

inline constexpr uint32_t kEveryWaiter = FUTEX_BITSET_MATCH_ANY;

// Sleeps while `word` holds `value`, until a wake whose `mask` overlaps this one. It may return early.
inline void WaitWhile(std::atomic<uint32_t>& word, uint32_t value, uint32_t mask = kEveryWaiter,
                      const timespec* deadline = nullptr) {
  Syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, value, deadline, 0, mask);
}

inline void Wake(std::atomic<uint32_t>& word, uint32_t mask = kEveryWaiter, int count = INT_MAX) {
  Syscall(SYS_futex, &word, FUTEX_WAKE_BITSET_PRIVATE, count, 0, 0, mask);
}

inline uint32_t MaskOf(uint32_t waiter) { return 1u << (waiter % 32); }

inline timespec SecondsFromNow(int seconds) {
  timespec time{};
  Syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
  time.tv_sec += seconds;
  return time;
}

inline bool HasPassed(const timespec& deadline) {
  const timespec now = SecondsFromNow(0);
  return now.tv_sec != deadline.tv_sec ? now.tv_sec > deadline.tv_sec : now.tv_nsec >= deadline.tv_nsec;
}

[[noreturn]] inline void SleepForever() {
  for (std::atomic<uint32_t> never{0};;) WaitWhile(never, 0);
}

[[noreturn]] inline void EndProcess(int status) {
  for (;;) Syscall(SYS_exit_group, status);
}

// A mutex that TSan cannot see, so that it hides none of the program's races.
class Lock {
 public:
  void Take() {
    uint32_t expected = kFree;
    if (state_.compare_exchange_strong(expected, kTaken, std::memory_order_acquire)) return;
    while (state_.exchange(kContended, std::memory_order_acquire) != kFree) WaitWhile(state_, kContended);
  }
  void Release() {
    if (state_.exchange(kFree, std::memory_order_release) == kContended) Wake(state_, kEveryWaiter, 1);
  }

 private:
  enum : uint32_t { kFree, kTaken, kContended };
  std::atomic<uint32_t> state_{kFree};
};

}  // namespace jankbox::shim
