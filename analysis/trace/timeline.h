#pragma once

#include "analysis/trace/trace.h"

namespace jankbox::analysis {

// Fills in a trace's `threads` and `cpus` from its switches, wakings, forks and samples.
//
// Nothing is assumed across a loss. From the start of a gap, every thread and CPU is unknown until an event
// after the gap tells otherwise. So is a CPU, and the threads at both ends, whenever the thread that an
// event finds on it is not the one that its last switch put there.
void BuildTimelines(Trace& trace);

// The gaps of every reason, joined and in order.
std::vector<Span> LostSpans(const bundle::Manifest& manifest);

}  // namespace jankbox::analysis
