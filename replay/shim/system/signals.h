// A signal can arrive at any instruction, and replay can find only events again. So its handler runs at once
// if the thread is blocked in a call, and otherwise at the thread's next call. Crashes are left to happen
// again.
#pragma once

#include <csignal>

namespace jankbox::shim {

// Logs the deferred signals and runs their handlers. Call this only in recording, from inside a call.
void DeliverDeferredSignals();
// A handler that ran late may have set a flag that the program has just tested, as in `while (!done)
// pause();`. So if the call goes on to block, it is interrupted as though the signal had arrived then.
void StartInterrupting();
void StopInterrupting();
// Runs the program's handler as the program's code. `context` may be null.
void RunHandler(int number, siginfo_t* info, void* context);

}  // namespace jankbox::shim
