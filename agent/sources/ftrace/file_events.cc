#include "agent/sources/ftrace/file_events.h"

#include "agent/sources/ftrace/event_format.h"
#include "base/format.h"

namespace jankbox::agent {
namespace {

std::string FilesystemDeviceFilter(std::string_view field, const std::vector<uint32_t>& devices) {
  // Filesystems with no block device, such as tmpfs, have the major number 0.
  if (devices.empty()) return Format("{} >= {}", field, events::DeviceNumber(1, 0));
  return Format("({})",
                AnyOfFilter(devices, [&](uint32_t device) { return Format("{} == {}", field, device); }));
}

}  // namespace

FileEventPlan PlanFileEvents(const std::function<bool(std::string_view name)>& kernel_has,
                             const std::vector<uint32_t>& devices) {
  using enum FileEventRole;
  using enum events::FileOperation;
  using enum events::Filesystem;
  FileEventPlan plan;
  const auto take = [&](FileEvent event) {
    if (!kernel_has(event.name)) return false;
    plan.events.push_back(std::move(event));
    return true;
  };
  const std::string on_device = FilesystemDeviceFilter("dev", devices);

  const bool ext4 = take({"ext4/ext4_sync_file_enter", kBegin, kFsync, kExt4, on_device});
  take({"ext4/ext4_sync_file_exit", kEnd, kFsync, kExt4, on_device});
  const bool f2fs = take({"f2fs/f2fs_sync_file_enter", kBegin, kFsync, kF2fs, on_device});
  take({"f2fs/f2fs_sync_file_exit", kEnd, kFsync, kF2fs, on_device});
  if (!ext4 && !f2fs) return {.missing = {"Files are not recorded: this kernel has no ext4 or f2fs events."}};

  // Android up to 5.10 has these for both filesystems. The end of a read gives no true count.
  if (devices.empty() && take({"android_fs/android_fs_dataread_start", kWhole, kRead})) {
    take({"android_fs/android_fs_datawrite_start", kBegin, kWrite});
    take({"android_fs/android_fs_datawrite_end", kEnd, kWrite});
    return plan;
  }

  plan.f2fs_has_data_events = devices.empty() && take({"f2fs/f2fs_dataread_start", kBegin, kRead, kF2fs});
  if (plan.f2fs_has_data_events) {
    take({"f2fs/f2fs_dataread_end", kEnd, kRead, kF2fs});
    take({"f2fs/f2fs_datawrite_start", kBegin, kWrite, kF2fs});
    take({"f2fs/f2fs_datawrite_end", kEnd, kWrite, kF2fs});
  } else {
    take({"f2fs/f2fs_write_begin", kBegin, kWrite, kF2fs, on_device});
    take({"f2fs/f2fs_write_end", kEnd, kWrite, kF2fs, on_device});
  }
  for (const std::string_view name : {"ext4/ext4_da_write_begin", "ext4/ext4_write_begin"})
    take({name, kBegin, kWrite, kExt4, on_device});
  for (const std::string_view name :
       {"ext4/ext4_da_write_end", "ext4/ext4_write_end", "ext4/ext4_journalled_write_end"}) {
    take({name, kEnd, kWrite, kExt4, on_device});
  }

  // The first two inodes hold a filesystem's own tables.
  const std::string of_file = FilesystemDeviceFilter("s_dev", devices) + " && i_ino > 2";
  if (!take({"filemap/mm_filemap_get_pages", kPagesWanted, kRead, kUnknown, of_file})) {
    plan.missing.emplace_back(
        take({"filemap/mm_filemap_add_to_page_cache", kPageCached, kRead, kUnknown, of_file})
            ? "Reads that the page cache answers are not in fs: this kernel lacks "
              "filemap/mm_filemap_get_pages."
            : "Buffered reads are not in fs: this kernel has no filemap events.");
  }

  if (take({"iomap/iomap_dio_rw_begin", kDirectBegin, kRead, kUnknown, on_device})) {
    take({"iomap/iomap_iter", kDirectDirection, kRead, kUnknown, on_device + " && flags & 16"});  // DIRECT
    take({"iomap/iomap_dio_complete", kDirectEnd, kRead, kUnknown, on_device});
  } else {
    plan.missing.emplace_back("Direct I/O may not be in fs: this kernel lacks iomap/iomap_dio_rw_begin.");
  }
  return plan;
}

}  // namespace jankbox::agent
