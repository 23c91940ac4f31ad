// Storage latency over many bundles, with each request counted once however many windows hold it.
//
// A digest has no room for single requests. So a server cuts a bundle's histograms at the edges of the
// bundles of that boot that it analyzed before, and a sum leaves out the parts that one of those holds.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "analysis/fleet/histogram.h"
#include "analysis/trace/trace.h"
#include "base/wire.h"

namespace jankbox::fleet {

struct TimedRequest {
  Nanos end = 0;  // On the monotonic clock.
  Nanos latency = 0;
  JB_WIRE_FIELDS(end, latency)
};

// The requests with one operation on one family of disks, from `from` until the next part of that series.
struct LatencyDigest {
  std::string disk;  // Its family, such as "mmcblk".
  std::string operation;
  std::string histogram;  // A packed LatencyHistogram.
  Nanos from = 0;
  std::vector<TimedRequest> unfinished;  // In flight at the window's end. They are not in the histogram.
  std::vector<TimedRequest> uncut;       // The histogram's requests in order, until CutLatencies uses them.
  JB_WIRE_FIELDS(disk, operation, histogram, from, unfinished, uncut)
};

// Which of its boot's requests a bundle holds. This differs from its window if it has no kernel events.
struct RequestCoverage {
  Nanos first_end = 0;  // Both are zero if it holds none.
  Nanos last_end = 0;
  std::vector<Nanos> early_issues;  // When the requests were issued that were in flight at `first_end`.
  JB_WIRE_FIELDS(first_end, last_end, early_issues)
};

std::vector<LatencyDigest> LatenciesOf(const analysis::Trace& trace);
RequestCoverage RequestCoverageOf(const analysis::Trace& trace);

// Splits each series where one of `others` begins or ends, and drops its single requests.
std::vector<LatencyDigest> CutLatencies(std::vector<LatencyDigest> latencies,
                                        std::span<const RequestCoverage> others);

struct LatencySum {
  LatencyHistogram histogram;  // An unfinished request is in it with the time that it had taken so far.
  uint64_t unfinished = 0;
};

struct BundleLatencies {
  const RequestCoverage* coverage = nullptr;
  std::span<const LatencyDigest> parts;
  std::function<LatencySum&(const LatencyDigest&)> sum_of;
};

// Adds the requests of one boot to their sums. The bundles must be in the order of their analysis.
void SumLatencies(std::span<const BundleLatencies> bundles);

}  // namespace jankbox::fleet
