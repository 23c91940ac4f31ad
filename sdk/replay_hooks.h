// The interface between the SDK and the replay shim. Each library exports one table of functions and binds
// the other's weakly, so neither needs the other to be loaded or linked.
#pragma once

#include <cstddef>
#include <cstdint>

namespace jankbox::sdk {

// Both tables start with this version. Each side ignores a table of another version.
inline constexpr uint32_t kHooksVersion = 1;

enum class ShimMode : uint8_t { kOff, kRecording, kReplaying };

// The SDK's functions whose results depend on the agent. The others leave nothing in a log.
enum class SdkCall : uint8_t { kOpen, kFrameBegin, kReport, kPoolGrow };

struct SafePoint {
  enum class Action : uint8_t { kNothing, kSave, kRestore };
  Action action = Action::kNothing;
  const void* state = nullptr;  // For kRestore. It stays valid until `restored` is called.
  size_t size = 0;
};

// The shim's table, `jankbox_shim_hooks`. Any thread may call these, even before the shim's constructor.
struct ShimHooks {
  uint32_t version;
  ShimMode (*mode)();

  // Between `enter` and `leave`, the calling thread's libc calls go straight to libc, and a thread that it
  // creates does not count as the app's. The calls nest, and keep errno. The SDK's own thread calls `enter`
  // first of all, and never `leave`.
  void (*enter)();
  void (*leave)();

  // Recording logs `live` and returns it; replay returns what was logged. Called outside enter and leave.
  int64_t (*result)(SdkCall call, int64_t live);

  // The app is at a safe point. A replay from a checkpoint runs from the program's start to its first safe
  // point, is told kRestore there, and goes on with the calls that followed the checkpoint.
  SafePoint (*safe_point)();
  // The replies to kSave and kRestore. The app's callback runs between `enter` and `leave`, and these two are
  // called afterwards. `state` is null if the app could not save.
  void (*saved)(const void* state, size_t size);
  void (*restored)(bool succeeded);
};

// One finished call of the app's, for the pool. It holds no data: a result that is the app's data, such as
// a character or a random number, must be given as zero.
struct FinishedCall {
  uint32_t operation = 0;  // An index into the names given to `attach`.
  uint64_t size = 0;       // The bytes that it asked to move, if any.
  int64_t result = 0;
  int error = 0;
  // The call ends now. Zero, for a call that cannot wait, saves reading the clock.
  int64_t start_mono_ns = 0;
};

// The SDK's table, `jankbox_sdk_hooks`, for a shim that is recording. Each function enters and leaves by
// itself, keeps errno, and does nothing while there is no agent.
struct SdkHooks {
  uint32_t version;

  // Call this first, and once. It connects without waiting for a jankbox_open that may never come. The live
  // log (events/replay_log.h), whose descriptor is duplicated, is offered to every agent that the SDK
  // connects to.
  void (*attach)(const char* const* operations, size_t count, int log_memfd);

  // Nonzero while record_call may have an agent to tell. Read it with a relaxed atomic load.
  const int* attached;
  // Takes no lock and allocates nothing.
  void (*record_call)(const FinishedCall& call);
};

}  // namespace jankbox::sdk

extern "C" {
[[gnu::visibility("default")]] extern const jankbox::sdk::ShimHooks jankbox_shim_hooks;
[[gnu::visibility("default")]] extern const jankbox::sdk::SdkHooks jankbox_sdk_hooks;
}
