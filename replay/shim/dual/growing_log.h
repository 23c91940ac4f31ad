// The server's side of a dual run: a log whose records are still arriving. A program with one thread may run
// ahead of them, and the records of the events that it has passed are compared when they come.
#pragma once

#include <optional>
#include <string_view>

#include "events/replay_layout.h"
#include "replay/shim/call/table.h"

namespace jankbox::shim {

// Returns false unless the descriptors of replay/log/dual_interface.h are open.
bool OpenGrowingLog(replay::Progress& progress);

// Waits for the next record that the program has not run past. Returns false if the log ends without one.
bool AwaitGrowingLog(replay::Record& record);
std::string_view GrowingLogNames();
// Valid once the log has ended.
events::ReplayEnding GrowingLogEnding();

// If the call's record has not arrived and the call can run without it, finishes the call and returns its
// result.
std::optional<long> RunAhead(Call& call, Hook& hook, const Words& words);

}  // namespace jankbox::shim
