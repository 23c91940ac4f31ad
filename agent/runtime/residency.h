// Makes the process fit to run while the device is in trouble. Each step does what it has the right to.
#pragma once

#include "base/fd.h"
#include "base/result.h"

namespace jankbox::agent {

// Call it before any thread starts. Keeps raw memory out of core dumps, and locks the code in memory so
// that a trigger never waits for a page from the disk that is stalling.
void BecomeResident();

// For the calling thread alone.
void RaisePriority();

// Blocks the signals that the agent handles, for this thread and those that it starts, and returns a
// signalfd for them.
Result<Fd> TakeSignals();

}  // namespace jankbox::agent
