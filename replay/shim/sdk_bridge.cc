#include "replay/shim/sdk_bridge.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <new>

#include "replay/shim/call/call.h"
#include "replay/shim/io/stdio_hooks.h"
#include "replay/shim/kernel.h"
#include "replay/shim/log/writer.h"
#include "replay/shim/start.h"
#include "sdk/replay_hooks.h"

// The table is bound weakly, because a failed dlsym would allocate, in recording alone, and so shift the
// program's heap.
#pragma weak jankbox_sdk_hooks

namespace jankbox::shim {
namespace {

using sdk::SafePoint;

constinit const sdk::SdkHooks* sdk_hooks = nullptr;
constinit Hook sdk_results[] = {Hook("jankbox_open"), Hook("jankbox_frame_begin"), Hook("jankbox_report"),
                                Hook("jankbox_pool_grow")};
constinit Hook safe_point_reached("safe_point");
constinit Hook checkpoint("checkpoint");
constexpr long kNotSaved = -1;
constinit long next_checkpoint = 0;
// The checkpoint's call stays open while the app restores its state, so that no other thread's events
// overtake it.
constinit Call* restoring = nullptr;

sdk::ShimMode ModeForSdk() {
  if (CurrentMode() == Mode::kUnstarted) Start();
  if (Replaying()) return sdk::ShimMode::kReplaying;
  return CurrentMode() == Mode::kRecord ? sdk::ShimMode::kRecording : sdk::ShimMode::kOff;
}

int64_t LogSdkResult(sdk::SdkCall which, int64_t live) {
  Call call(sdk_results[static_cast<size_t>(which) % std::size(sdk_results)], nullptr);
  return call ? call.Run(live) : live;
}

// Transfers what a checkpoint holds besides the app's state.
void TransferShimState(Call& call, bool restore) {
  const bool threaded = call.Transfer(process.threaded) != 0;
  if (restore && threaded) process.threaded = true;
  TransferFileStates(call, restore);
}

SafePoint ReplayCheckpoint() {
  alignas(Call) static constinit char storage[sizeof(Call)] = {};
  Call& call = *new (storage) Call(checkpoint, nullptr);
  const long number = call.Fetch();
  if (number == kNotSaved) {
    call.Finish();
    return {};
  }
  // The log leaves out whatever lay between two checkpoints whose numbers do not follow each other.
  const bool restore = number != next_checkpoint;
  next_checkpoint = number + 1;
  const std::string_view state = call.Blob(nullptr, 0);
  TransferShimState(call, restore);
  if (!restore) {
    call.Finish();
    return {};
  }
  restoring = &call;
  return {SafePoint::Action::kRestore, state.data(), state.size()};
}

SafePoint AtSafePoint() {
  Call call(safe_point_reached, nullptr);
  if (!call || call.Run(IsCheckpointDue) == 0) return {};
  call.Finish();
  std::fflush(nullptr);
  return Replaying() ? ReplayCheckpoint() : SafePoint{SafePoint::Action::kSave};
}

void LogCheckpoint(const void* state, size_t size) {
  Call call(checkpoint, nullptr);
  if (!call) return;
  call.Run([&] {
    if (state == nullptr) return kNotSaved;
    MarkCheckpoint();
    return next_checkpoint++;
  });
  if (state == nullptr) return;
  call.Blob(state, size);
  TransferShimState(call, false);
}

void FinishRestoring(bool succeeded) {
  restoring->Require(succeeded, replay::Progress::kCannotRepeat);
  restoring->Finish();
}

}  // namespace

bool HasSdk() { return &jankbox_sdk_hooks != nullptr; }

void ConnectSdk() {
  const Bypass bypass;
  const sdk::SdkHooks* hooks = &jankbox_sdk_hooks;
  if (hooks == nullptr || hooks->version != sdk::kHooksVersion) return;
  auto** names = static_cast<char**>(Allocate(AllHooks().size() * sizeof(char*)));
  char** name = names;
  for (const Hook& hook : AllHooks()) {
    *name = static_cast<char*>(Allocate(hook.operation.size() + 1));
    std::ranges::copy(hook.operation, *name++);
  }
  const int log = static_cast<int>(Syscall(SYS_openat, AT_FDCWD, LiveLogPath(), O_RDWR | O_CLOEXEC));
  hooks->attach(names, AllHooks().size(), log);
  Syscall(SYS_close, log);
  sdk_hooks = hooks;
}

int64_t TraceClock() {
  if (sdk_hooks == nullptr || __atomic_load_n(sdk_hooks->attached, __ATOMIC_RELAXED) == 0) return 0;
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

void TraceCall(const Hook& hook, uint64_t size, long result, int error, int64_t begin_ns) {
  const std::span<Hook> all_hooks = AllHooks();
  if (&hook < all_hooks.data() || &hook >= all_hooks.data() + all_hooks.size()) return;
  // Only a count of bytes is sure not to be the program's data, as a random number or an id would be.
  const bool failed = result == -1;
  const bool is_count = result > 0 && static_cast<uint64_t>(result) <= size;
  sdk_hooks->record_call({.operation = static_cast<uint32_t>(&hook - all_hooks.data()),
                          .size = size,
                          .result = failed || is_count ? result : 0,
                          .error = failed ? error : 0,
                          .start_mono_ns = begin_ns});
}

}  // namespace jankbox::shim

const jankbox::sdk::ShimHooks jankbox_shim_hooks = {
    .version = jankbox::sdk::kHooksVersion,
    .mode = jankbox::shim::ModeForSdk,
    .enter = [] { ++jankbox::shim::self.depth; },
    .leave = [] { --jankbox::shim::self.depth; },
    .result = jankbox::shim::LogSdkResult,
    .safe_point = jankbox::shim::AtSafePoint,
    .saved = jankbox::shim::LogCheckpoint,
    .restored = jankbox::shim::FinishRestoring,
};
