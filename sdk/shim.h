// The SDK's side of running under the replay shim. Without one, each of these costs a comparison.
#pragma once

#include "sdk/replay_hooks.h"

#pragma weak jankbox_shim_hooks

namespace jankbox::sdk {

// Returns null unless the shim is loaded.
inline const ShimHooks* Shim() {
  const ShimHooks* hooks = &jankbox_shim_hooks;
  return hooks != nullptr && hooks->version == kHooksVersion ? hooks : nullptr;
}

inline bool IsReplaying() { return Shim() != nullptr && Shim()->mode() == ShimMode::kReplaying; }

// Keeps the thread's libc calls out of the log. The SDK's calls depend on the agent, which a replay lacks.
class ScopedShimBypass {
 public:
  ScopedShimBypass() {
    if (shim_ != nullptr) shim_->enter();
  }
  ~ScopedShimBypass() {
    if (shim_ != nullptr) shim_->leave();
  }
  ScopedShimBypass(const ScopedShimBypass&) = delete;
  ScopedShimBypass& operator=(const ScopedShimBypass&) = delete;

 private:
  const ShimHooks* const shim_ = Shim();
};

// Returns the result of `work`, and logs it when recording. A replay returns the logged result instead.
template <class Work>
auto RecordOrReplay(SdkCall call, Work work) {
  using Value = decltype(work());
  const ShimHooks* shim = Shim();
  if (shim == nullptr) return work();
  Value live{};
  if (!IsReplaying()) {
    const ScopedShimBypass bypass;
    live = work();
  }
  return static_cast<Value>(shim->result(call, static_cast<int64_t>(live)));
}

}  // namespace jankbox::sdk
