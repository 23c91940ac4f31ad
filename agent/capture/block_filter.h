// Makes a window smaller when it has run out of memory, by leaving out the records that say least about its
// glitches: those of the lead-in, and the switches among threads that flood the scheduler.
//
// A switch or wake-up that involves any other thread stays, so the states of all other threads stay exact.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <span>

#include "events/clock_map.h"

namespace jankbox::agent {

class BlockFilter {
 public:
  // `clock` must outlive the filter.
  explicit BlockFilter(const events::ClockMap& clock) : clock_(clock) {}

  void CutBefore(Nanos time) { cut_before_ = time; }
  // Finds the threads that make most of the switches in `file`, other than `spared`, and thins them from now
  // on. Returns false if there is no new one.
  bool ThinFloodingThreads(std::span<const uint64_t> file, const std::set<uint32_t>& spared);

  // Filters a file of events/window_blocks.h in place, and returns its new length in words. A large file
  // takes a while, so this calls `keep_up` now and then.
  size_t Apply(std::span<uint64_t> file, const std::function<void()>& keep_up);

  Nanos cut_before() const { return cut_before_; }
  const std::set<uint32_t>& thinned_threads() const { return thinned_threads_; }
  uint64_t thinned_events() const { return thinned_events_; }

 private:
  bool IsCut(const uint64_t* record, events::ClockPair opened) const;
  bool IsThinned(const uint64_t* record) const;

  const events::ClockMap& clock_;
  Nanos cut_before_ = 0;
  std::set<uint32_t> thinned_threads_;
  uint64_t thinned_events_ = 0;
};

}  // namespace jankbox::agent
