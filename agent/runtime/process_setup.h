// Sets the process up to keep running while the device is in trouble. Steps that lack a privilege are
// skipped.
#pragma once

#include "base/fd.h"
#include "base/result.h"

namespace jankbox::agent {

// Call it before any thread starts. Keeps raw memory out of core dumps, and locks the code in memory so
// that a trigger never waits for a page from the disk that is stalling.
void SetUpAgentProcess();

// Affects only the calling thread.
void RaisePriority();

// Blocks the signals that the agent handles, for this thread and those that it starts, and returns a
// signalfd for them.
Result<Fd> TakeSignals();

}  // namespace jankbox::agent
