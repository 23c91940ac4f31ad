// The shim's side of sdk/replay_hooks.h.
#pragma once

#include <cstdint>

#include "replay/shim/call/hook.h"

namespace jankbox::shim {

// Returns whether the SDK was loaded with the program. An SDK that is loaded by dlopen gets no checkpoints.
bool HasSdk();
// In recording, if the SDK is loaded: offers the log to the agent.
void ConnectSdk();

// Returns the start time of a call, or 0 when there is no agent to report the call to.
int64_t TraceClock();
void TraceCall(const Hook& hook, uint64_t size, long result, int error, int64_t begin_ns);

}  // namespace jankbox::shim
