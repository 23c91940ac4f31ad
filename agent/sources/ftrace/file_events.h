// Which of a kernel's events tell of reads, writes and syncs on ext4 and f2fs. No one set is on every
// kernel, and several may tell of the same access, so the best is chosen for each.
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
  kWhole,            // All that is told of it.
  kPagesWanted,      // A buffered read asks the page cache for a range.
  kPageCached,       // A page enters the cache, for a read or for a write.
  kDirectBegin,      // These two do not say whether it reads or writes;
  kDirectEnd,        //
  kDirectDirection,  // this one, which comes between them, does.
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
  bool f2fs_has_data_events = false;  // So the shared events would tell of its accesses again.
  std::vector<std::string> missing;   // Sentences.
};

// With `devices`, only filesystems on those are recorded, which rules out events that name no device.
FileEventPlan PlanFileEvents(const std::function<bool(std::string_view name)>& kernel_has,
                             const std::vector<uint32_t>& devices);

}  // namespace jankbox::agent
