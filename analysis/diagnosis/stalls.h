// Finds the slow frames, threads and requests in a window, for glitches that have no app thread of their own.
#pragma once

#include <vector>

#include "analysis/trace/trace.h"

namespace jankbox::analysis {

// A stall further than this from the moment that a report means is not what was reported.
inline constexpr Nanos kFurthestReportedStall = 30 * kSecond;

// For a thread that could not run, both pointers are null.
struct Stall {
  Span span;
  uint32_t tid = 0;
  const Frame* frame = nullptr;
  const Request* request = nullptr;
  bool left_stopped = false;  // The thread was stopped, and nothing continued it.
};

class StallFinder {
 public:
  // `trace` must outlive the finder and its stalls.
  explicit StallFinder(const Trace& trace);

  size_t size() const { return frames_.size() + threads_.size() + requests_.size(); }

  // Returns a few distinct stalls of each kind, in the order in which a person would notice them: late
  // frames, then threads that could not run, then slow requests. Within a kind, the longest comes first.
  std::vector<Stall> Worst() const;
  // Returns up to `most` distinct stalls near `moment`, the likeliest to be the reported one first. Those of
  // the process `pid`, which made the report, come before all others.
  std::vector<Stall> Near(Nanos moment, uint32_t pid, size_t most) const;

 private:
  const Trace& trace_;
  std::vector<Stall> frames_, threads_, requests_;  // Each has its longest first.
};

}  // namespace jankbox::analysis
