// All that a recording call needs, for one connection to the agent.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "buffer/writer.h"
#include "protocol/agent_messages.h"
#include "protocol/watch_page.h"

namespace jankbox::sdk {

struct Attachment {
  buffer::Writer writer;
  protocol::WatchPage* watch = nullptr;
  protocol::Welcome welcome;
};

// Null while detached. Callers hold no reference to the attachment, since a reference count would cost more
// than the write. So its memory is never freed or unmapped, only reused two attachments later.
[[gnu::visibility("hidden")]] extern std::atomic<const Attachment*> current_attachment;
// Stays set while detached, so that frames and heartbeats are still watched for the next agent. Its client is
// zero until an agent has answered. It is null outside a session.
[[gnu::visibility("hidden")]] extern std::atomic<const Attachment*> latest_attachment;

// Maps a series of shared files, two at a time. A thread that was preempted in the middle of a call may use
// the previous mapping at any later time, so that mapping stays, and the one before it is replaced in place.
class MappingSlots {
 public:
  // Returns null on failure.
  char* Map(int fd, size_t size);

 private:
  struct Slot {
    void* address = nullptr;
    size_t size = 0;
  };
  std::array<Slot, 2> slots_;
  size_t next_ = 0;
};

}  // namespace jankbox::sdk
