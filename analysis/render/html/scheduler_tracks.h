#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "analysis/render/html/timeline_parts.h"
#include "analysis/trace.h"

namespace jankbox::render {

// By tid: each thread's states, and under them its slices and instants.
std::map<uint32_t, Track> ThreadTracks(const analysis::Trace& trace, Labels& labels);
// Who ran on each CPU that has any event.
std::vector<Track> CpuTracks(const analysis::Trace& trace, Labels& labels);

}  // namespace jankbox::render
