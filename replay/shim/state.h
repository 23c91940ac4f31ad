// What the shim knows about the process and about each thread.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace jankbox::shim {

enum class Mode : uint8_t { kUnstarted, kIdle, kRecord, kReplay };

struct Process {
  std::atomic<Mode> mode{Mode::kUnstarted};
  bool dual = false;  // The run is one side of a dual run.
  bool serial = false;
  bool shipping = false;  // The log is for a patch; see log/tracked_files.h.
  // Set for good by the first pthread_create. Until then locks need no events.
  bool threaded = false;
  std::atomic<uint32_t> live_threads{1};
};

struct Thread {
  uint32_t id = 0;  // 0 for a thread whose start the shim did not see.
  int depth = 0;    // Above 0 inside the shim or the SDK, where calls go straight to libc.
  bool in_real_call = false;
  bool interruptible = false;  // A signal's handler may run here and now.
  bool has_turn = false;       // In serial mode: this is the thread that runs.
  bool has_output_lock = false;
  bool in_stdio = false;
  bool must_interrupt = false;  // A handler ran late, at the start of this call; see system/signals.h.
  uint8_t deferred_signals = 0;
};

extern constinit Process process;
extern constinit thread_local Thread self;

inline Mode CurrentMode() { return process.mode.load(std::memory_order_relaxed); }
inline bool Replaying() { return CurrentMode() == Mode::kReplay; }

// Orders changes to `self` as this thread's signal handlers see them.
inline void SignalFence() { std::atomic_signal_fence(std::memory_order_seq_cst); }

// While a Bypass exists, this thread's calls go straight to libc.
class Bypass {
 public:
  Bypass() { ++self.depth; }
  Bypass(const Bypass&) = delete;
  ~Bypass() { --self.depth; }
};

// Returns whether a call made from `caller` is the program's own, and so an event. The first call starts the
// shim.
bool IsProgramCall(const void* caller);

// Returns zeroed memory that is never freed, and that leaves the program's heap as it is.
void* Allocate(size_t size);
// Maps a file far from the program's own mappings, so that their addresses repeat in replay. Returns null on
// failure.
char* MapForShim(int fd, size_t size, int flags);

}  // namespace jankbox::shim
