// Chooses the kernel events that report reads, writes and syncs on ext4 and f2fs. No set of events exists on
// every kernel, and several may report the same access, so the best available is chosen for each.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "events/records.h"

namespace jankbox::agent {

// What an event says of an access.
enum class FileEventRole : uint8_t {
  kBegin,
  kEnd,
  kWhole,            // The only event of the access.
  kPagesWanted,      // A buffered read asks the page cache for a range.
  kPageCached,       // A page enters the cache, for a read or for a write.
  kDirectBegin,      // A direct access begins. The event does not say whether it reads or writes.
  kDirectEnd,        // A direct access ends. This event does not say so either.
  kDirectDirection,  // Comes between those two, and says whether the access reads or writes.
};

struct FileEvent {
  std::string_view name;  // Such as "ext4/ext4_write_end".
  FileEventRole role{};
  events::FileOperation operation{};
  events::Filesystem filesystem{};  // Unknown for an event that many filesystems share.
  std::string filter;
};

struct FileEventPlan {
  std::vector<FileEvent> events;
  bool f2fs_has_data_events = false;  // If set, shared events would report f2fs accesses twice.
  std::vector<std::string> missing;   // Sentences that say what cannot be recorded.
};

// With `devices`, only filesystems on those are recorded, which rules out events that name no device.
FileEventPlan PlanFileEvents(const std::function<bool(std::string_view name)>& kernel_has,
                             const std::vector<uint32_t>& devices);

}  // namespace jankbox::agent
