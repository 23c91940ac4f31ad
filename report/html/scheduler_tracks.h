#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "analysis/trace/trace.h"
#include "report/html/timeline_parts.h"

namespace jankbox::report {

// By tid: each thread's states, and under them its slices and instants.
std::map<uint32_t, Track> ThreadTracks(const analysis::Trace& trace, Labels& labels);
// Who ran on each CPU that has any event.
std::vector<Track> CpuTracks(const analysis::Trace& trace, Labels& labels);

}  // namespace jankbox::report
