// Joins the two events that a filesystem gives for a read, write or sync. Feed it events in time order.
//
// Reads and writes are matched by device, inode, operation and offset, since another thread may finish them.
// A sync is matched by its thread. An access whose end never comes is still output, with no duration, at the
// moment when it expires.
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
  // `end` supplies the result, corrects the size unless its own is zero, and can tell that a sync was
  // kFdatasync. The end of direct I/O may not know its operation, so without a begin it is dropped, and this
  // returns false.
  bool End(const FileAccess& end, Nanos time);

  // Outputs the unfinished accesses that began over a minute before `now`.
  void Expire(Nanos now);
  // Outputs all unfinished accesses. Call it when events were lost, and after the last event.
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
