// Builds the HTML timeline's tracks for threads and CPUs.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "analysis/trace/trace.h"
#include "report/html/track_encoding.h"

namespace jankbox::report {

// Returns each thread's track, by tid: its states, and under them its slices and instants.
std::map<uint32_t, Track> ThreadTracks(const analysis::Trace& trace, Labels& labels);
// Returns a track for each CPU that has any event, which shows the threads that ran there.
std::vector<Track> CpuTracks(const analysis::Trace& trace, Labels& labels);

}  // namespace jankbox::report
