// What the two shims of a dual run share with the processes that started them. See docs/guides/dual.md.
//
// Events are numbered as in the log, whose description of the program is event 0.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace jankbox::replay {

// The only calls that a server can ask a device to perform before the device's program reaches them.
struct EarlyCall {
  enum Kind : uint32_t {
    kClock,   // `parameter` is the clock's id, and the result its nanoseconds, in 8 bytes.
    kRandom,  // `parameter` bytes.
    kInput,   // At most `parameter` bytes of standard input, and none only at its end.
  };

  uint64_t event = 0;
  Kind kind = kClock;
  uint32_t parameter = 0;

  bool operator==(const EarlyCall&) const = default;
};

inline constexpr uint32_t kMaxEarlyRandom = 256;
inline constexpr uint32_t kMaxEarlyInput = 64 << 10;

// On the device, this variable holds a path that opens an EarlyResults. Its name starts with kRecordVariable,
// so the shim hides it from the program.
inline constexpr char kDualVariable[] = "JANKBOX_RECORD_DUAL";

// Calls that `jankbox dual` has performed for the program, which takes them in order.
//
// The side that moves `next_undecided` past an event decides the event's result: the shim by performing the
// call, or `jankbox dual` by having put it in `results` first. The shim sets kClosed for good once the run
// does anything that the server could not have predicted. So no result is used out of order, and no clock
// runs backwards.
struct EarlyResults {
  static constexpr uint64_t kClosed = UINT64_MAX;
  static constexpr size_t kCapacity = 1024;

  struct Entry {
    EarlyCall call;
    uint32_t size;
    char bytes[kMaxEarlyRandom];  // Input is not here: it waits in the program's pipe.
  };

  std::atomic<uint64_t> next_undecided;
  std::atomic<uint64_t> taken;  // How many the program has used. The next is at `taken % kCapacity`.
  Entry results[kCapacity];
};

// The descriptors that the server's shim inherits, in addition to those of shim_interface.h.
inline constexpr int kGrowingLogFd = 220;  // A live log, as far as it has arrived.
inline constexpr int kMailboxFd = 221;
inline constexpr int kRequestFd = 222;  // A pipe that takes EarlyCalls, one at a time.

// A shared page, which the server only writes.
struct Mailbox {
  uint32_t may_run_ahead;
  std::atomic<uint32_t> changes;   // A futex, incremented after every change here or in the log.
  std::atomic<uint64_t> answered;  // The event whose result is in `size` and `bytes`.
  uint32_t size;
  char bytes[kMaxEarlyInput];
};

}  // namespace jankbox::replay
