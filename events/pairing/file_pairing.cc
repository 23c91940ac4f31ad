#include "events/pairing/file_pairing.h"

#include <algorithm>
#include <limits>

namespace jankbox::events {

FilePairer::Key FilePairer::KeyOf(const FileAccess& access) {
  if (access.operation >= FileOperation::kFsync)
    return {access.inode, access.tid, access.device, FileOperation::kFsync};
  return {access.inode, access.offset, access.device,
          access.direct ? FileOperation::kRead : access.operation};
}

void FilePairer::Begin(const FileAccess& access, Nanos time) {
  // This limit bounds memory when one kind of end never comes.
  constexpr size_t kMaxBegun = 16384;
  if (begun_.size() >= kMaxBegun) Abandon(time);
  const Key key = KeyOf(access);
  // A buffered write that fails has no end, which shows when its thread tries again.
  if (!access.direct) {
    const auto [first, last] = begun_.equal_range(key);
    const uint32_t tid = access.tid;
    const auto stale =
        std::find_if(first, last, [&](const auto& old) { return old.second.access.tid == tid; });
    if (stale != last) output_(begun_.extract(stale).mapped().access, time);
  }
  begun_.emplace(key, Begun{access, time});
}

bool FilePairer::End(const FileAccess& end, Nanos time) {
  const auto [first, last] = begun_.equal_range(KeyOf(end));
  if (first == last) {
    FileAccess alone = end;
    if (end.size == 0 && end.result > 0) alone.size = end.result;
    if (!end.direct) output_(alone, time);
    return !end.direct;
  }
  const auto own =
      std::find_if(first, last, [&](const auto& old) { return old.second.access.tid == end.tid; });
  Begun begun = begun_.extract(own != last ? own : first).mapped();
  begun.access.result = end.result;
  if (end.size != 0) begun.access.size = end.size;
  if (end.operation == FileOperation::kFdatasync) begun.access.operation = end.operation;
  if (time >= begun.time) begun.access.duration = std::min(time - begun.time, kUnknownLatency);
  output_(begun.access, time);
  return true;
}

void FilePairer::Expire(Nanos now) { EmitUnfinished(now - kMinute, now); }

void FilePairer::Abandon(Nanos now) { EmitUnfinished(std::numeric_limits<Nanos>::max(), now); }

void FilePairer::EmitUnfinished(Nanos begun_before, Nanos now) {
  std::erase_if(begun_, [&](const auto& entry) {
    if (entry.second.time >= begun_before) return false;
    output_(entry.second.access, now);
    return true;
  });
}

}  // namespace jankbox::events
