// Joins the two events that a filesystem gives for a read, write or sync. Feed it events in time order.
//
// Reads and writes are matched by device, inode, operation and offset, since another thread may finish
// them. A sync is matched by its thread. An access that never shows its end is still given, as of the
// moment when it is given up, with no duration.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <tuple>
#include <utility>

#include "base/clock.h"
#include "events/records.h"

namespace jankbox::events {

class FilePairer {
 public:
  using Output = std::function<void(const FileAccess&, Nanos time)>;

  explicit FilePairer(Output output) : output_(std::move(output)) {}

  void Begin(const FileAccess& access, Nanos time);
  // An end gives the result. It also corrects the size, unless its own is zero, and can tell that a sync
  // was kFdatasync. The end of direct I/O need not know its operation, so alone it is dropped, with false.
  bool End(const FileAccess& end, Nanos time);

  // Gives up those that began over a minute before `now`.
  void Expire(Nanos now);
  // Gives up all: events are missing from here on, or there are no more.
  void Abandon(Nanos now);

 private:
  using Key = std::tuple<uint64_t, uint64_t, uint32_t, FileOperation>;
  struct Begun {
    FileAccess access;
    Nanos time;
  };

  static Key KeyOf(const FileAccess& access);
  void EmitUnfinished(Nanos begun_before, Nanos now);

  Output output_;
  std::multimap<Key, Begun> begun_;
};

}  // namespace jankbox::events
