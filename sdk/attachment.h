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
  protocol::Welcome terms;
};

// Null while detached. Callers hold no reference on it, since a count would cost more than the write.
// So nothing that it points to is ever freed or unmapped, only reused two attachments later.
[[gnu::visibility("hidden")]] extern std::atomic<const Attachment*> current_attachment;

// Address space for one shared file after another. A thread that was preempted in the middle of a call
// may use the last mapping at any later time, so that one stays, and the one before it is replaced in place.
class MappingSlots {
 public:
  // Null on failure.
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
