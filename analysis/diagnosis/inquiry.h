// What all the explanations of one trace share: indexes, and a limit on their work.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "analysis/diagnosis/disk_activity.h"
#include "analysis/diagnosis/ledger.h"
#include "analysis/trace/trace.h"

namespace jankbox::analysis {

// The items with this key, of an array that is sorted by it.
template <class Item, class Key>
std::span<const Item> ItemsWith(const std::vector<Item>& items, Key Item::*key, Key wanted) {
  const auto first =
      std::partition_point(items.begin(), items.end(), [&](const Item& item) { return item.*key < wanted; });
  return {first,
          std::partition_point(first, items.end(), [&](const Item& item) { return item.*key == wanted; })};
}

// The items that overlap `span`, of some whose own spans are disjoint and in order.
template <class Item>
std::span<const Item> ItemsDuring(std::span<const Item> items, Span span) {
  const auto first = std::partition_point(items.begin(), items.end(),
                                          [&](const Item& item) { return item.span.end <= span.begin; });
  return {first, std::partition_point(first, items.end(),
                                      [&](const Item& item) { return item.span.begin < span.end; })};
}

// The items from `span.begin` to `span.end`, ends included, of some that are in order of time.
template <class Item>
std::span<const Item> ItemsBetween(std::span<const Item> items, Span span) {
  const auto first = std::partition_point(items.begin(), items.end(),
                                          [&](const Item& item) { return item.mono < span.begin; });
  return {first,
          std::partition_point(first, items.end(), [&](const Item& item) { return item.mono <= span.end; })};
}

class Inquiry {
 public:
  // The trace must outlive it.
  explicit Inquiry(const Trace& traced);

  // A bundle can hold thousands of glitches that each cover all of it. Every loop over events pays here
  // first, and is skipped once this says no.
  bool Afford(size_t steps) {
    work_left_ -= static_cast<int64_t>(steps) + 1;
    return !exhausted();
  }
  bool exhausted() const { return work_left_ < 0; }

  // The thread's process; but the system for a kernel thread or the recorder, which only work for others.
  Charge Blame(Cause cause, uint32_t tid, Nanos mono) const;
  Charge BlameProcess(Cause cause, uint32_t pid, Nanos mono) const;
  // What the process was last sent that stops or continues it, up to `mono`.
  const Signal* LastJobSignal(uint32_t pid, Nanos mono) const;
  // Why nothing is known of this time.
  Doubt DoubtAbout(Span span) const;
  // The sample that was taken during this wait.
  const ThreadSample* SampleDuring(uint32_t tid, Span wait) const;

  const Trace& trace;
  const DiskActivity disks;

 private:
  const std::vector<Span> lost_;
  std::map<uint32_t, std::vector<Signal>> job_signals_;  // By the target's pid.
  int64_t work_left_;
};

}  // namespace jankbox::analysis
