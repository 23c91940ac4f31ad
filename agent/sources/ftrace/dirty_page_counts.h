// Counts the pages that each process dirtied recently. For buffered writes, block events name only kernel
// workers. The kernel may write a page half a minute after it was dirtied, so these counts are kept outside
// the pool, and for longer.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <utility>

#include "events/records.h"

namespace jankbox::agent {

class DirtyPageCounts {
 public:
  // The kernel reports only the pages whose index in their file is a multiple of this.
  static constexpr uint64_t kSampledEvery = 16;

  struct Page {
    uint32_t device = 0;
    uint64_t inode = 0;
    uint64_t index = 0;
  };

  explicit DirtyPageCounts(uint64_t page_bytes) : page_bytes_(page_bytes) {}

  // `name_of` is called only when a new entry begins.
  template <class NameOf>
  void OnDirtied(Nanos time, uint32_t pid, const Page& page, NameOf name_of) {
    Writer& writer = writers_[{pid, page.device}];
    if (!IsCurrent(writer, time)) Begin(writer, {.pid = pid, .name = name_of(), .device = page.device}, time);
    EntryOf(writer, time).dirtied_bytes += PagesRepresented(writer.last, page) * page_bytes_;
    writer.last = page;
  }

  // Counts bytes that a process wrote out itself, which the kernel's workers then need not write.
  void OnWritten(Nanos time, uint32_t pid, uint32_t device, uint64_t bytes);
  void Expire(Nanos now);

  const std::deque<events::PagesDirtied>& entries() const { return entries_; }  // Oldest first.

 private:
  struct Writer {
    uint64_t serial = 0;  // The number of its newest entry, counted from 1.
    Page last;
  };

  static uint64_t PagesRepresented(const Page& previous, const Page& page);
  bool IsCurrent(const Writer& writer, Nanos time) const;
  void Begin(Writer& writer, events::PagesDirtied entry, Nanos time);
  events::PagesDirtied& EntryOf(const Writer& writer, Nanos time);
  void DropOldest();

  uint64_t page_bytes_;
  std::deque<events::PagesDirtied> entries_;
  uint64_t dropped_ = 0;
  std::map<std::pair<uint32_t, uint32_t>, Writer> writers_;  // By pid and device.
};

}  // namespace jankbox::agent
