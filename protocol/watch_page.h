// Memory that one app shares with the agent, so that the agent can see a freeze from outside while the
// app cannot run. The app writes it with no system call; the agent polls it and trusts none of it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/clock.h"

namespace jankbox::protocol {

struct WatchedFrame {
  static constexpr uint64_t kFree = 0;
  static constexpr uint64_t kFilling = ~uint64_t{0};

  // The app stores this last. The other members are consistent if it reads the same before and after them.
  std::atomic<uint64_t> frame;
  std::atomic<Nanos> intended_start;
  std::atomic<Nanos> begun;
  std::atomic<Nanos> budget;
  std::atomic<uint32_t> tid;
};

struct WatchedThread {
  std::atomic<uint32_t> tid;    // Zero: the slot is free.
  std::atomic<Nanos> deadline;  // Zero while a beat is being stored. Read it twice, like WatchedFrame::frame.
  std::atomic<Nanos> last_beat;
};

struct WatchPage {
  static constexpr size_t kSlots = 128;

  // The app adds to these counters, and the agent resets them as it reads them.
  std::atomic<uint32_t> frames;
  std::atomic<uint32_t> late_frames;
  std::atomic<Nanos> worst_frame;
  std::atomic<uint32_t> dropped_records;    // The pool was damaged.
  std::atomic<uint32_t> dropped_messages;   // The socket was full.
  std::atomic<uint32_t> unwatched;          // Frames and heartbeats that found no slot.
  std::atomic<uint32_t> slow_microseconds;  // The sum of events::SlowTimeOf.

  WatchedFrame open_frames[kSlots];
  WatchedThread threads[kSlots];
};

}  // namespace jankbox::protocol
