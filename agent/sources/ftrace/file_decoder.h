// Turns the events of a FileEventPlan into FileAccess records.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>

#include "agent/sources/device/filesystems.h"
#include "agent/sources/ftrace/event_format.h"
#include "agent/sources/ftrace/file_events.h"
#include "agent/sources/record_sink.h"
#include "agent/sources/task_table.h"
#include "events/glitch.h"
#include "events/pairing/file_pairing.h"

namespace jankbox::agent {

class FileDecoder {
 public:
  FileDecoder(RecordSink& sink, TaskTable& tasks, bool f2fs_has_data_events,
              FilesystemTypes types = FilesystemTypes());
  FileDecoder(const FileDecoder&) = delete;
  FileDecoder& operator=(const FileDecoder&) = delete;

  void RegisterEvent(const FileEvent& event, const EventFormat& format);
  // Returns false if no event with this id was registered.
  bool OnEvent(uint16_t id, Nanos time, RawEvent event);

  // Writes the accesses that have waited long enough, and adds the count of dropped ones to `lost`.
  void Expire(Nanos now, events::Counts& lost);
  // Writes every access that has begun, since no more events will come.
  void Abandon(Nanos now);
  // Reports that events were lost in this period, so an access that begins before `until` may lack its end.
  void Distrust(Nanos since, Nanos until);

 private:
  // Where an event keeps each value. Field names vary between events and kernels, but no event uses one of
  // the names for something else.
  struct Layout {
    FileEventRole role;
    events::FileOperation operation;
    events::Filesystem filesystem;
    Field tid, device, inode, offset, size, result, datasync, path, first_page, last_page, page_order, flags;
  };
  // What a thread's next event may continue.
  struct Thread {
    Nanos active_at = 0;
    uint64_t writing_inode = 0;
    std::optional<events::FileAccess> last_read;
    std::optional<events::FileAccess> direct;
    Nanos direct_began = 0;
  };

  events::FileAccess AccessOf(const Layout& layout, RawEvent event);
  Thread& ThreadOf(uint32_t tid, Nanos time);
  void OnPagesWanted(events::FileAccess read, uint64_t first, uint64_t last, Nanos time);
  void OnPageCached(events::FileAccess read, uint64_t first, uint64_t order, Nanos time);
  void OnDirect(const Layout& layout, events::FileAccess access, RawEvent event, Nanos time);
  void EndPageRun();

  RecordSink& sink_;
  TaskTable& tasks_;
  const bool f2fs_has_data_events_;
  const uint64_t page_bytes_;
  FilesystemTypes types_;
  std::map<uint16_t, Layout> layouts_;
  events::FilePairer pairer_;
  std::unordered_map<uint32_t, Thread> threads_;
  // Adjacent pages that enter the cache form one read. Any other record ends the run, to keep the order.
  std::optional<events::FileAccess> page_run_;
  Nanos page_run_at_ = 0;
  std::optional<Nanos> gap_ends_at_;
  uint64_t unseen_starts_ = 0;
};

}  // namespace jankbox::agent
