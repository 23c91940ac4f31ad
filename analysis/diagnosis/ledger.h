// Where a thread's time went: each part of it is charged to a cause and a party.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "analysis/diagnosis/verdict.h"
#include "analysis/trace/trace.h"

namespace jankbox::analysis {

inline constexpr uint32_t kNoDevice = UINT32_MAX;

// Why a cause or a party cannot be named.
enum class Doubt : uint8_t {
  kNoScheduler,
  kOutsideWindow,
  kLostEvents,
  kBrokenSwitches,
  kNoEvents,
  kNoWaker,
  kStillWaiting,
  kNoOwner,
  kNoRequest,
  kNoDirtier,
  kNoSender,
  kNoProcess,
  kKernelWork,
  kChainTooLong,
  kTooMuchWork,
  kMachinePaused,
  kNoStall,
};

enum class Party : uint8_t {
  kProcess,  // The id is a pid.
  kDevice,   // The id is a place in Trace::devices.
  kSystem,
  kWaker,   // The id is the thread that ended the wait. The chain goes on there.
  kOwner,   // The id is the thread that a sample found holding the lock. The chain goes on there.
  kNobody,  // The id is a Doubt.
};

struct Charge {
  Cause cause = Cause::kUnknown;
  Party party = Party::kNobody;
  uint32_t id = 0;

  static Charge Doubted(Doubt doubt, Cause cause = Cause::kUnknown) {
    return {cause, Party::kNobody, static_cast<uint32_t>(doubt)};
  }
  bool goes_on() const { return party == Party::kWaker || party == Party::kOwner; }
  bool operator<(const Charge& other) const {
    return std::tie(cause, party, id) < std::tie(other.cause, other.party, other.id);
  }
};

struct Share {
  Nanos time = 0;
  uint64_t parts = 0;
  Span longest;
  std::vector<Span> waits;  // If the chain goes on: all of them, in order.

  // What proves it, where that applies.
  uint32_t device = kNoDevice;
  std::vector<uint32_t> relays;  // Kernel threads that passed on the wake-up of the longest wait.
  uint64_t dirtied_bytes = 0;
  TextId dirtier_name = 0;  // It may have gone before the window began.
  uint32_t major_faults = 0;
  const Signal* signal = nullptr;

  void Add(Span span, Nanos charged) {
    time += charged;
    ++parts;
    if (span.length() > longest.length()) longest = span;
  }
  void Add(Span span) { Add(span, span.length()); }
};

using Ledger = std::map<Charge, Share>;

}  // namespace jankbox::analysis
