// What each block device was doing at each moment.
//
// The time from one completion to the next is the service of the request that ends it. If that is far more
// than the request could need, the device was stalled. Latency alone would not tell: behind a deep queue
// every request is slow, while the device is doing all that it can.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "analysis/trace/trace.h"

namespace jankbox::analysis {

struct Service {
  Span span;
  // For a flush, a write of whoever had put the most into the device's cache.
  const Request* request = nullptr;
  bool stalled = false;
  Nanos busy_before = 0;  // Sums over the device's earlier services.
  Nanos stalled_before = 0;
};

// A thread issues request after request, with next to nothing in between.
struct Burst {
  Span span;
  uint32_t device = 0;
  uint32_t requests = 0;
};

class DiskActivity {
 public:
  struct Load {
    Nanos busy = 0;  // Stalled time included.
    Nanos stalled = 0;
  };

  // The trace must outlive it.
  explicit DiskActivity(const Trace& trace);

  std::span<const Service> ServicesOf(uint32_t device) const { return services_[device]; }
  std::span<const Burst> BurstsOf(uint32_t tid) const;
  Load LoadDuring(uint32_t device, Span span) const;
  // The completion that a wake-up on this CPU came straight after, if there is one.
  const Request* CompletionBefore(Nanos mono, uint16_t cpu) const;
  // Those that end in `span`.
  std::span<const Request> RequestsEnding(Span span) const;
  bool Uses(uint32_t pid, uint32_t device) const { return users_.contains({pid, device}); }

 private:
  void FindBursts();

  const Trace& trace_;
  std::vector<std::vector<Service>> services_;  // By device. Each is disjoint and in order.
  std::map<uint32_t, std::vector<Burst>> bursts_;
  std::set<std::pair<uint32_t, uint32_t>> users_;
};

// A request's size, within bounds that keep sums from overflowing.
uint64_t BytesOf(const Request& request);
// It writes files' contents, and not the filesystem's own records.
bool WritesData(const Trace& trace, const Request& request);

}  // namespace jankbox::analysis
