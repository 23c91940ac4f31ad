#include "replay/shim/dual/early_calls.h"

#include <sys/random.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <ctime>

extern "C" void _IO_doallocbuf(FILE* file);

namespace jankbox::shim {
namespace {

using replay::EarlyCall;
using MaybeEarly = std::optional<EarlyCall>;

constexpr int64_t kNanosPerSecond = 1'000'000'000;

constinit bool is_replaced[3] = {};

bool IsOriginal(int fd) { return static_cast<unsigned>(fd) < std::size(is_replaced) && !is_replaced[fd]; }

MaybeEarly ClockIf(bool condition, clockid_t clock) {
  // Another process cannot read a thread's own clock, or one that a descriptor stands for.
  if (!condition || clock < 0 || clock == CLOCK_THREAD_CPUTIME_ID) return std::nullopt;
  return EarlyCall{0, EarlyCall::kClock, static_cast<uint32_t>(clock)};
}

MaybeEarly RandomIf(bool condition, unsigned long size) {
  if (!condition || size == 0 || size > replay::kMaxEarlyRandom) return std::nullopt;
  return EarlyCall{0, EarlyCall::kRandom, static_cast<uint32_t>(size)};
}

MaybeEarly InputOf(const Hook& hook, const Words& words) {
  const auto size = static_cast<size_t>(words[2]);
  // A fortified read into too small a buffer must reach libc, which ends the program.
  const bool overflows = hook.operation != hook.symbol && size > static_cast<size_t>(words[3]);
  if (static_cast<int>(words[0]) != STDIN_FILENO || !IsOriginal(STDIN_FILENO) || words[1] == 0 || size == 0 ||
      overflows) {
    return std::nullopt;
  }
  return EarlyCall{0, EarlyCall::kInput,
                   static_cast<uint32_t>(std::min<size_t>(size, replay::kMaxEarlyInput))};
}

template <class T>
long StoreAt(long address, T value, long result) {
  if (address != 0) *reinterpret_cast<T*>(address) = value;
  return result;
}

long CopyTo(long address, std::string_view bytes, long result) {
  std::memcpy(reinterpret_cast<void*>(address), bytes.data(), bytes.size());
  return result;
}

}  // namespace

MaybeEarly AsEarlyCall(const Hook& hook, const Words& words) {
  const std::string_view name = hook.operation;
  if (name == "read") return InputOf(hook, words);
  if (name == "clock_gettime") return ClockIf(words[1] != 0, static_cast<clockid_t>(words[0]));
  if (name == "gettimeofday") return ClockIf(words[0] != 0 && words[1] == 0, CLOCK_REALTIME);
  if (name == "timespec_get")
    return ClockIf(words[0] != 0 && static_cast<int>(words[1]) == TIME_UTC, CLOCK_REALTIME);
  if (name == "time") return ClockIf(true, CLOCK_REALTIME_COARSE);
  if (name == "clock") return ClockIf(true, CLOCK_PROCESS_CPUTIME_ID);
  if (name == "getrandom")
    return RandomIf(words[0] != 0 && (static_cast<unsigned>(words[2]) & ~GRND_NONBLOCK) == 0, words[1]);
  if (name == "getentropy" || name == "arc4random_buf") return RandomIf(words[0] != 0, words[1]);
  return RandomIf(name == "arc4random" || name == "arc4random_uniform", sizeof(uint64_t));
}

long ApplyEarlyResult(const Hook& hook, const Words& words, std::string_view bytes) {
  const std::string_view name = hook.operation;
  const auto size = static_cast<long>(bytes.size());
  if (name == "read") return CopyTo(words[1], bytes, size);
  if (name == "getrandom") return CopyTo(words[0], bytes, size);
  if (name == "getentropy" || name == "arc4random_buf") return CopyTo(words[0], bytes, 0);

  uint64_t number = 0;
  std::memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof number));
  if (name == "arc4random") return static_cast<int>(number);
  if (name == "arc4random_uniform")
    return static_cast<int>(number % std::max(static_cast<uint32_t>(words[0]), 1u));

  const timespec time{static_cast<time_t>(number / kNanosPerSecond),
                      static_cast<long>(number % kNanosPerSecond)};
  if (name == "clock_gettime") return StoreAt(words[1], time, 0);
  if (name == "gettimeofday") return StoreAt(words[0], timeval{time.tv_sec, time.tv_nsec / 1000}, 0);
  if (name == "timespec_get") return StoreAt(words[0], time, TIME_UTC);
  if (name == "time") return StoreAt(words[0], time.tv_sec, time.tv_sec);
  return static_cast<long>(number / (kNanosPerSecond / CLOCKS_PER_SEC));
}

bool IsPlainOutput(const Hook& hook, const Words& words) {
  const int fd = static_cast<int>(words[0]);
  return (hook.operation == "write" || hook.operation == "writev") && fd != STDIN_FILENO && IsOriginal(fd) &&
         words[1] != 0;
}

void TrackStandardDescriptors(const Hook& hook, std::string_view arguments, long result) {
  if (process.threaded) return;
  // A descriptor this low takes one byte among the arguments.
  const int first = arguments.empty()
                        ? -1
                        : static_cast<uint8_t>(arguments[0]) - static_cast<int>(replay::Tag::kSmallNumbers);
  if ((hook.traits & kCloses) != 0) {
    if (IsOriginal(first)) is_replaced[first] = true;
  } else if ((hook.traits & kDuplicates) != 0 || hook.operation == "freopen") {
    if (IsOriginal(static_cast<int>(result))) is_replaced[result] = true;
  } else if (hook.operation == "close_range" || hook.operation == "closefrom") {
    if (first >= 0 && first <= STDERR_FILENO) std::fill(is_replaced + first, std::end(is_replaced), true);
  }
}

void PrepareStandardFiles() {
  const int saved_errno = errno;
  _IO_doallocbuf(stdin);
  _IO_doallocbuf(stdout);
  errno = saved_errno;
}

}  // namespace jankbox::shim
