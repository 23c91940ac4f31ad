// Follows waits from thread to thread, and weighs what it finds at their ends.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "analysis/diagnosis/inquiry.h"

namespace jankbox::analysis {

// A thread's part in a glitch.
struct Leg {
  uint32_t tid = 0;
  Span span;
};

// A thread that was waited for.
struct Step {
  uint32_t tid = 0;
  Nanos start = 0;
  Nanos time = 0;
  Span longest;
  bool by_owner = false;  // A sample found it holding the lock.
};

// Some time at the end of a chain.
struct Ending {
  Cause first_cause = Cause::kUnknown;  // What that time was for the glitching thread itself.
  Charge charge;
  Share share;
  uint32_t tid = 0;  // The thread that spent it.
  std::vector<Step> path;
};

struct Finding {
  Cause cause = Cause::kUnknown;
  Nanos cause_time = 0;
  Ending root;                    // The largest ending with the root cause and the culprit.
  Nanos root_time = 0;            // Of all endings with that cause.
  std::map<Doubt, Nanos> doubts;  // Over the whole glitch.
};

std::vector<Ending> FollowWaits(Inquiry& inquiry, std::span<const Leg> legs);
std::vector<Ending> EndingsOf(const Ledger& ledger, uint32_t tid);

// Sums by cause, since a storm of short waits is no less than one long one.
Finding Weigh(const Trace& trace, std::vector<Ending> endings);

// A process's name at the time of an ending that blames it.
TextId CulpritName(const Trace& trace, const Ending& ending);

}  // namespace jankbox::analysis
