// The variables, descriptors and shared memory through which the recorder and the replay runner talk to the
// shim.
#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>

namespace jankbox::replay {

// The shim takes all of these out of the environment, and itself out of LD_PRELOAD.
inline constexpr char kRecordVariable[] = "JANKBOX_RECORD";     // A path that opens the live log.
inline constexpr char kKeepVariable[] = "JANKBOX_RECORD_KEEP";  // Further variables to log, as ",A,B,".
inline constexpr char kReplayVariable[] =
    "JANKBOX_REPLAY";  // The executable to replay. In any other, the shim is idle.

// Descriptors that a replayed program inherits. The program's own 1 and 2 carry only output that bypassed the
// shim.
inline constexpr int kLogFd = 200;
inline constexpr int kProgressFd = 201;
// Output that matched the log, in pieces that each start with an OutputPiece.
inline constexpr int kOutputFd = 202;

struct OutputPiece {
  uint32_t stream;  // 1 or 2.
  uint32_t size;
};

inline constexpr size_t kMaxArguments = 1024;

// Returns whether a program raises `signal` by its own fault. Such a signal must really happen again in
// replay; other signals are taken from the log.
constexpr bool IsCrash(uint32_t signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL || signal == SIGABRT ||
         signal == SIGTRAP;
}

// The shared page on which the shim reports to the runner. The runner trusts it as little as it does the log.
struct Progress {
  enum State : uint32_t { kNotStarted, kRunning, kReachedEnd, kDiverged };
  enum Problem : uint32_t { kOtherCall, kOtherPayload, kCallAfterEnd, kCannotRepeat, kRanAhead };

  uint32_t debugging;  // Set by the runner. Output then goes straight to descriptors 1 and 2.
  std::atomic<uint32_t> state;
  std::atomic<uint64_t> events;  // How many have been repeated.
  // The rest describes a divergence.
  Problem problem;
  uint32_t thread;
  uint32_t arguments_size;
  char operation[64];
  char arguments[kMaxArguments];
};

}  // namespace jankbox::replay
