// The app's side of the watch page: open frames and armed heartbeats, kept with no lock.
#pragma once

#include <cstdint>
#include <optional>

#include "protocol/agent_messages.h"
#include "protocol/watch_page.h"

namespace jankbox::sdk {

struct OpenFrame {
  uint64_t frame = 0;
  Nanos intended_start = 0;
  Nanos begun = 0;
  Nanos budget = 0;
  uint32_t tid = 0;
};

// With every slot taken, as in an app that leaks frames, it displaces an earlier frame and counts that.
void WatchFrame(protocol::WatchPage& page, const OpenFrame& frame);
// Nothing, if the frame is not open. Of two threads that race, one gets it.
std::optional<OpenFrame> UnwatchFrame(protocol::WatchPage& page, uint64_t frame);
void CountFrame(protocol::WatchPage& page, Nanos duration, Nanos budget);

// Arms the thread for `timeout` more, or disarms it with zero. Returns the silence if this beat is late.
std::optional<protocol::Overdue> Beat(protocol::WatchPage& page, uint32_t tid, Nanos now, Nanos timeout);

}  // namespace jankbox::sdk
