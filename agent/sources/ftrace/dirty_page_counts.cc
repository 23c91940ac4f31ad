#include "agent/sources/ftrace/dirty_page_counts.h"

#include <algorithm>
#include <bit>

namespace jankbox::agent {
namespace {

constexpr Nanos kDirtyEntryLength = 500 * kMillisecond;
constexpr Nanos kDirtyMemory = kMinute;
constexpr size_t kMaxDirtyEntries = 2048;
constexpr uint64_t kLargestFolioPages = 512;

}  // namespace

// Estimates how many dirtied pages one sampled page stands for. Every file has a first page, so that page
// stands only for itself. A large folio is reported once, and shows as an aligned step from `previous`.
uint64_t DirtyPageCounts::PagesRepresented(const Page& previous, const Page& page) {
  if (page.index == 0) return 1;
  const uint64_t step = page.index - previous.index;
  const bool follows_folio = previous.inode == page.inode && step <= kLargestFolioPages &&
                             std::has_single_bit(step) && previous.index % step == 0;
  return follows_folio ? std::max(step, kSampledEvery) : kSampledEvery;
}

bool DirtyPageCounts::IsCurrent(const Writer& writer, Nanos time) const {
  return writer.serial > dropped_ && time - entries_[writer.serial - dropped_ - 1].first < kDirtyEntryLength;
}

void DirtyPageCounts::Begin(Writer& writer, events::PagesDirtied entry, Nanos time) {
  entry.first = entry.last = time;
  entries_.push_back(entry);
  writer.serial = dropped_ + entries_.size();
  if (entries_.size() > kMaxDirtyEntries) DropOldest();
}

events::PagesDirtied& DirtyPageCounts::EntryOf(const Writer& writer, Nanos time) {
  events::PagesDirtied& entry = entries_[writer.serial - dropped_ - 1];
  entry.last = std::max(entry.last, time);
  return entry;
}

void DirtyPageCounts::OnWritten(Nanos time, uint32_t pid, uint32_t device, uint64_t bytes) {
  const auto found = writers_.find({pid, device});
  if (found == writers_.end()) return;
  Writer& writer = found->second;
  if (!IsCurrent(writer, time)) {
    Begin(writer, {.pid = pid, .name = entries_[writer.serial - dropped_ - 1].name, .device = device}, time);
  }
  EntryOf(writer, time).written_bytes += bytes;
}

void DirtyPageCounts::DropOldest() {
  const auto writer = writers_.find({entries_.front().pid, entries_.front().device});
  entries_.pop_front();
  if (writer->second.serial == ++dropped_) writers_.erase(writer);
}

void DirtyPageCounts::Expire(Nanos now) {
  while (!entries_.empty() && now - entries_.front().first > kDirtyMemory) DropOldest();
}

}  // namespace jankbox::agent
