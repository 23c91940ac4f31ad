#include "analysis/fleet/latency.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "analysis/diagnosis/group_name.h"
#include "base/text.h"

namespace jankbox::fleet {
namespace {

// These bound a digest, and lose no request: further disks share one name, and further requests in flight go
// straight into the histogram.
constexpr size_t kMostDiskFamilies = 32;
constexpr size_t kMostListedRequests = 16384;
constexpr size_t kMostDiskNameBytes = 64;

// A bundle rounds latencies to the microsecond, so two may give one request's issue this far apart.
constexpr Nanos kIssueRounding = kMicrosecond;

bool HasLatency(const analysis::Request& request) {
  return request.issue_seen && request.operation != events::Operation::kNone;
}

std::vector<std::string> DiskFamiliesOf(const analysis::Trace& trace) {
  std::set<std::string> distinct;
  std::vector<std::string> families;
  for (const analysis::Device& device : trace.devices) {
    std::string family = ValidUtf8(Truncated(analysis::DiskFamily(device.name), kMostDiskNameBytes));
    if (distinct.size() < kMostDiskFamilies) distinct.insert(family);
    families.push_back(distinct.contains(family) ? family : "other");
  }
  return families;
}

std::string PackedHistogramOf(std::span<const TimedRequest> requests) {
  LatencyHistogram histogram;
  for (const TimedRequest& request : requests) histogram.Add(request.latency);
  return histogram.Pack();
}

class CoveredTime {
 public:
  void Add(Nanos first, Nanos last) {
    auto span = spans_.lower_bound(first);
    for (; span != spans_.end() && span->second <= last; span = spans_.erase(span)) {
      first = std::min(first, span->second);
      last = std::max(last, span->first);
    }
    spans_.emplace(last, first);
  }
  bool Holds(Nanos moment) const {
    const auto span = spans_.lower_bound(moment);
    return span != spans_.end() && span->second <= moment;
  }

 private:
  std::map<Nanos, Nanos> spans_;  // From the last moment of each to its first. They do not overlap.
};

void SumCompleted(std::span<const BundleLatencies> bundles) {
  CoveredTime covered;
  for (const BundleLatencies& bundle : bundles) {
    for (const LatencyDigest& part : bundle.parts) {
      if (!part.histogram.empty() && !covered.Holds(part.from))
        bundle.sum_of(part).histogram.AddPacked(part.histogram);
    }
    if (!bundle.parts.empty()) covered.Add(bundle.coverage->first_end, bundle.coverage->last_end);
  }
}

// A request counts as unfinished only in the last bundle that holds it, since that one knows more of it.
void SumUnfinished(std::span<const BundleLatencies> bundles) {
  std::vector<const BundleLatencies*> latest_first;
  for (const BundleLatencies& bundle : bundles) {
    if (!bundle.parts.empty()) latest_first.push_back(&bundle);
  }
  std::stable_sort(latest_first.begin(), latest_first.end(),
                   [](auto* a, auto* b) { return a->coverage->last_end > b->coverage->last_end; });
  Nanos covered_from = INT64_MAX;
  std::set<Nanos> later_issues;
  const auto is_held_later = [&](const TimedRequest& request) {
    const Nanos issue = request.end - request.latency;
    const auto nearest = later_issues.lower_bound(issue - kIssueRounding);
    return request.end >= covered_from ||
           (nearest != later_issues.end() && *nearest <= issue + kIssueRounding);
  };
  for (const BundleLatencies* bundle : latest_first) {
    for (const LatencyDigest& part : bundle->parts) {
      for (const TimedRequest& request : part.unfinished) {
        if (is_held_later(request)) continue;
        LatencySum& sum = bundle->sum_of(part);
        sum.histogram.Add(request.latency);
        ++sum.unfinished;
      }
    }
    covered_from = std::min(covered_from, bundle->coverage->first_end);
    later_issues.insert(bundle->coverage->early_issues.begin(), bundle->coverage->early_issues.end());
  }
}

}  // namespace

std::vector<LatencyDigest> LatenciesOf(const analysis::Trace& trace) {
  const std::vector<std::string> families = DiskFamiliesOf(trace);
  std::map<std::pair<std::string_view, std::string_view>, LatencyDigest> by_series;
  size_t listed = 0;
  for (const analysis::Request& request : trace.requests) {
    if (!HasLatency(request)) continue;
    LatencyDigest& series = by_series[{families[request.device], NameOf(request.operation)}];
    const bool is_listed = request.in_flight && ++listed <= kMostListedRequests;
    (is_listed ? series.unfinished : series.uncut).push_back({request.span.end, request.span.length()});
  }
  std::vector<LatencyDigest> latencies;
  for (auto& [names, series] : by_series) {
    series.disk = names.first;
    series.operation = names.second;
    series.histogram = PackedHistogramOf(series.uncut);
    latencies.push_back(std::move(series));
  }
  return latencies;
}

RequestCoverage RequestCoverageOf(const analysis::Trace& trace) {
  if (trace.requests.empty()) return {};
  RequestCoverage coverage{trace.requests.front().span.end, trace.requests.back().span.end};
  for (const analysis::Request& request : trace.requests) {
    if (request.span.begin < coverage.first_end && coverage.early_issues.size() < kMostListedRequests)
      coverage.early_issues.push_back(request.span.begin);
  }
  return coverage;
}

std::vector<LatencyDigest> CutLatencies(std::vector<LatencyDigest> latencies,
                                        std::span<const RequestCoverage> others) {
  std::set<Nanos> cuts = {INT64_MAX};
  for (const RequestCoverage& other : others) cuts.insert({other.first_end, other.last_end + 1});
  std::vector<LatencyDigest> parts;
  for (LatencyDigest& series : latencies) {
    const std::vector<TimedRequest> requests = std::exchange(series.uncut, {});
    if (requests.empty()) parts.push_back(series);
    for (auto first = requests.begin(); first != requests.end();) {
      const Nanos cut = *cuts.upper_bound(first->end);
      const auto last = std::find_if(first, requests.end(),
                                     [&](const TimedRequest& request) { return request.end >= cut; });
      parts.push_back({series.disk, series.operation, PackedHistogramOf({first, last}), first->end,
                       std::exchange(series.unfinished, {})});
      first = last;
    }
  }
  return parts;
}

void SumLatencies(std::span<const BundleLatencies> bundles) {
  SumCompleted(bundles);
  SumUnfinished(bundles);
}

}  // namespace jankbox::fleet
