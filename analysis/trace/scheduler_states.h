// Reconstructs the state of every thread, and the occupant of every CPU, from the scheduler's events.
#pragma once

#include "analysis/trace/trace.h"

namespace jankbox::analysis {

// Fills in a trace's `threads` and `cpus` from its switches, wakings, forks and samples.
//
// Nothing is assumed across lost events. From the start of a gap, every thread and CPU is unknown until a
// later event shows its state. If an event finds a thread on a CPU whose last switch put another thread
// there, that CPU and both threads are unknown since the CPU's previous event. The states of the
// manifest's thinned threads are unknown throughout.
void BuildSchedulerStates(Trace& trace);

// Returns the manifest's gaps, whatever their reason, merged and in order.
std::vector<Span> LostSpans(const bundle::Manifest& manifest);

}  // namespace jankbox::analysis
