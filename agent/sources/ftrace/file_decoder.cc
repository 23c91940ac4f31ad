#include "agent/sources/ftrace/file_decoder.h"

#include <unistd.h>

#include <algorithm>
#include <initializer_list>

namespace jankbox::agent {
namespace {

// The kernel moves no more than this in one call.
constexpr uint64_t kLongestAccess = INT32_MAX;

uint32_t AccessSize(uint64_t bytes) { return static_cast<uint32_t>(std::min(bytes, kLongestAccess)); }

bool IsSameFile(const events::FileAccess& a, const events::FileAccess& b) {
  return a.inode == b.inode && a.device == b.device;
}

}  // namespace

FileDecoder::FileDecoder(RecordSink& sink, TaskTable& tasks, bool f2fs_has_data_events, FilesystemTypes types)
    : sink_(sink),
      tasks_(tasks),
      f2fs_has_data_events_(f2fs_has_data_events),
      page_bytes_(sysconf(_SC_PAGESIZE)),
      types_(std::move(types)),
      pairer_([this](const events::FileAccess& access, Nanos time) {
        EndPageRun();
        sink_.Write(access, time);
      }) {
  types_.Refresh(MonoNow());
}

void FileDecoder::RegisterEvent(const FileEvent& event, const EventFormat& format) {
  const auto any_of = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (format[name]) return format[name];
    }
    return Field();
  };
  const bool ends = event.role == FileEventRole::kEnd || event.role == FileEventRole::kDirectEnd;
  layouts_[format.id] = {.role = event.role,
                         .operation = event.operation,
                         .filesystem = event.filesystem,
                         .tid = format["common_pid"],
                         .device = any_of({"dev", "s_dev"}),
                         .inode = any_of({"ino", "i_ino"}),
                         .offset = any_of({"pos", "offset"}),
                         .size = ends ? format["len"] : any_of({"len", "bytes", "count"}),
                         .result = ends ? any_of({"copied", "ret", "bytes"}) : Field(),
                         .datasync = format["datasync"],
                         .path = format["pathbuf"],
                         .first_page = format["index"],
                         .last_page = format["last_index"],
                         .page_order = format["order"],
                         .flags = format["flags"]};
}

events::FileAccess FileDecoder::AccessOf(const Layout& layout, RawEvent event) {
  const auto tid = static_cast<uint32_t>(layout.tid.Number(event));
  const bool datasync = layout.datasync.Number(event) != 0;
  return {.operation = datasync ? events::FileOperation::kFdatasync : layout.operation,
          .device = static_cast<uint32_t>(layout.device.Number(event)),
          .path = layout.path ? tasks_.PathUsedBy(tid, layout.path.Text(event)) : 0,
          .inode = layout.inode.Number(event),
          .offset = layout.offset.Number(event),
          .size = AccessSize(layout.size.Number(event)),
          .result = static_cast<int32_t>(layout.result.Number(event)),
          .filesystem = layout.filesystem,
          .tid = tid};
}

FileDecoder::Thread& FileDecoder::ThreadOf(uint32_t tid, Nanos time) {
  Thread& thread = threads_[tid];
  thread.active_at = time;
  return thread;
}

bool FileDecoder::OnEvent(uint16_t id, Nanos time, RawEvent event) {
  const auto found = layouts_.find(id);
  if (found == layouts_.end()) return false;
  if (gap_ends_at_ && time >= *gap_ends_at_) Abandon(*std::exchange(gap_ends_at_, std::nullopt));
  const Layout& layout = found->second;
  events::FileAccess access = AccessOf(layout, event);
  if (access.filesystem == events::Filesystem::kUnknown && layout.device) {
    access.filesystem = types_.On(access.device, time);
    if (access.filesystem == events::Filesystem::kUnknown) return true;
    if (access.filesystem == events::Filesystem::kF2fs && f2fs_has_data_events_) return true;
  }
  const bool writes = access.operation == events::FileOperation::kWrite;
  switch (layout.role) {
    case FileEventRole::kBegin:
      if (writes) ThreadOf(access.tid, time).writing_inode = access.inode;
      pairer_.Begin(access, time);
      break;
    case FileEventRole::kEnd:
      if (writes) ThreadOf(access.tid, time).writing_inode = 0;
      pairer_.End(access, time);
      break;
    case FileEventRole::kWhole:
      sink_.Write(access, time);
      break;
    case FileEventRole::kPagesWanted:
      OnPagesWanted(access, layout.first_page.Number(event), layout.last_page.Number(event), time);
      break;
    case FileEventRole::kPageCached:
      OnPageCached(access, layout.first_page.Number(event), layout.page_order.Number(event), time);
      break;
    default:
      OnDirect(layout, access, event, time);
  }
  return true;
}

void FileDecoder::OnPagesWanted(events::FileAccess read, uint64_t first, uint64_t last, Nanos time) {
  if (last < first) return;
  read.offset = first * page_bytes_;
  read.size = AccessSize((last - first + 1) * page_bytes_);
  // A long read requests its remainder again, which is not a new access. A request for just its last page is
  // more often the next small read.
  const std::optional<events::FileAccess> before = std::exchange(ThreadOf(read.tid, time).last_read, read);
  const bool continues = before && IsSameFile(*before, read) && before->offset < read.offset &&
                         before->offset + before->size == read.offset + read.size && first != last;
  if (!continues) sink_.Write(read, time);
}

void FileDecoder::OnPageCached(events::FileAccess read, uint64_t first, uint64_t order, Nanos time) {
  if (ThreadOf(read.tid, time).writing_inode == read.inode) return;
  read.offset = first * page_bytes_;
  read.size = AccessSize(page_bytes_ << std::min<uint64_t>(order, 31));
  if (page_run_ && page_run_->tid == read.tid && IsSameFile(*page_run_, read) &&
      page_run_->offset + page_run_->size == read.offset &&
      uint64_t{page_run_->size} + read.size <= kLongestAccess) {
    page_run_->size += read.size;
  } else {
    EndPageRun();
    page_run_ = read;
  }
  page_run_at_ = time;
}

void FileDecoder::EndPageRun() {
  if (page_run_) sink_.Write(*page_run_, page_run_at_);
  page_run_.reset();
}

void FileDecoder::OnDirect(const Layout& layout, events::FileAccess access, RawEvent event, Nanos time) {
  access.direct = true;
  if (layout.role == FileEventRole::kDirectEnd) {
    // The event gives the position after the transfer.
    access.offset -= std::max(access.result, 0);
    if (!pairer_.End(access, time)) ++unseen_starts_;
    return;
  }
  Thread& thread = ThreadOf(access.tid, time);
  if (layout.role == FileEventRole::kDirectBegin) {
    thread.direct = access;
    thread.direct_began = time;
  } else if (thread.direct && IsSameFile(*thread.direct, access)) {
    constexpr uint64_t kIomapWrite = 1;
    if ((layout.flags.Number(event) & kIomapWrite) != 0)
      thread.direct->operation = events::FileOperation::kWrite;
    pairer_.Begin(*thread.direct, thread.direct_began);
    thread.direct.reset();
  }
}

void FileDecoder::Expire(Nanos now, events::Counts& lost) {
  EndPageRun();
  pairer_.Expire(now);
  types_.Refresh(now);
  std::erase_if(threads_, [&](const auto& entry) { return now - entry.second.active_at > kMinute; });
  if (unseen_starts_ > 0) lost["direct_io_start_unseen"] += std::exchange(unseen_starts_, 0);
}

void FileDecoder::Distrust(Nanos since, Nanos until) {
  Abandon(since);
  gap_ends_at_ = std::max(until, gap_ends_at_.value_or(0));
}

void FileDecoder::Abandon(Nanos now) {
  EndPageRun();
  pairer_.Abandon(now);
  threads_.clear();
}

}  // namespace jankbox::agent
