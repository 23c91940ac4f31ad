// The device's side of a dual run: the program reuses the results of calls that were performed early.
#pragma once

#include <optional>

#include "replay/shim/call/table.h"

namespace jankbox::shim {

// Returns false unless `jankbox dual` started the program.
bool OpenEarlyResults();

// Must be called at the start of every call. Decides whether the program or `jankbox dual` performs it.
void ClaimEvent();
// Returns the early result of the call that was claimed last, or nullopt if the program must perform the call
// itself.
std::optional<long> TakeEarlyResult(const Hook& hook, const Words& words);
// Must be called for an event that the server cannot have predicted, such as a signal.
void StopEarlyResults();

}  // namespace jankbox::shim
