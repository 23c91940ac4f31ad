#pragma once

#include <vector>

#include "analysis/trace/trace.h"

namespace jankbox::analysis {

// Something slow that fired no trigger of its own. It has a frame, a request or only a thread.
struct Stall {
  Span span;
  uint32_t tid = 0;
  const Frame* frame = nullptr;
  const Request* request = nullptr;
};

// A few of each kind, in the order in which a person would notice them: late frames, then threads that
// could not run, then slow requests; and within a kind, the longest first. None is another seen twice.
std::vector<Stall> FindWorstStalls(const Trace& trace);

}  // namespace jankbox::analysis
