#include "import/output/time_sorter.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <queue>

#include "base/files.h"

namespace jankbox::importer {
namespace {

constexpr size_t kFrameHeaderBytes = sizeof(Nanos) + sizeof(uint32_t);

size_t FrameSize(std::string_view frame) {
  uint32_t size = 0;
  memcpy(&size, frame.data() + sizeof(Nanos), sizeof size);
  return kFrameHeaderBytes + size;
}

}  // namespace

class TimeSorter::RunReader {
 public:
  RunReader(int fd, Run run, size_t piece_bytes) : fd_(fd), run_(run), piece_bytes_(piece_bytes) {}

  // Moves to the next frame. False at the run's end.
  Result<bool> Next() {
    at_ += size_;
    size_ = 0;
    if (at_ == buffer_.size() && run_.begin == run_.end) return false;
    if (buffer_.size() - at_ < kFrameHeaderBytes) JB_TRY(Fill(kFrameHeaderBytes));
    size_ = FrameSize(std::string_view(buffer_).substr(at_));
    if (buffer_.size() - at_ < size_) JB_TRY(Fill(size_));
    return true;
  }

  Nanos time() const {
    Nanos time = 0;
    memcpy(&time, buffer_.data() + at_, sizeof time);
    return time;
  }
  std::string_view record() const {
    return {buffer_.data() + at_ + kFrameHeaderBytes, size_ - kFrameHeaderBytes};
  }

 private:
  Status Fill(size_t least) {
    buffer_.erase(0, std::exchange(at_, 0));
    const size_t kept = buffer_.size();
    const auto wanted =
        static_cast<size_t>(std::min<uint64_t>(std::max(least, piece_bytes_), run_.end - run_.begin));
    buffer_.resize(kept + wanted);
    const ssize_t got =
        TEMP_FAILURE_RETRY(pread(fd_, &buffer_[kept], wanted, static_cast<off_t>(run_.begin)));
    if (got != static_cast<ssize_t>(wanted))
      return SystemError(got < 0 ? errno : EIO, "cannot read back a scratch file");
    run_.begin += wanted;
    return {};
  }

  int fd_;
  Run run_;
  size_t piece_bytes_;
  std::string buffer_;
  size_t at_ = 0;
  size_t size_ = 0;
};

void TimeSorter::Add(Nanos time, std::string_view record) {
  if (!status_) return;
  if (!held_.empty() && held_.size() + kFrameHeaderBytes + record.size() > memory_bytes_) status_ = Spill();
  char header[kFrameHeaderBytes];
  const auto size = static_cast<uint32_t>(record.size());
  memcpy(header, &time, sizeof time);
  memcpy(header + sizeof time, &size, sizeof size);
  index_.emplace_back(time, static_cast<uint32_t>(held_.size()));
  held_.append(header, sizeof header).append(record);
}

std::string_view TimeSorter::FrameAt(uint32_t offset) const {
  const std::string_view rest = std::string_view(held_).substr(offset);
  return rest.substr(0, FrameSize(rest));
}

void TimeSorter::SortHeld() {
  if (!std::is_sorted(index_.begin(), index_.end())) std::stable_sort(index_.begin(), index_.end());
}

Status TimeSorter::Spill() {
  if (!file_) file_ = JB_TRY(MakeUnnamedFile(scratch_folder_));
  SortHeld();
  std::string piece;
  for (size_t i = 0; i < index_.size(); ++i) {
    piece += FrameAt(index_[i].second);
    if (piece.size() < 256 * kKiB && i + 1 < index_.size()) continue;
    if (const Status written = WriteAll(file_.get(), piece); !written)
      return written.error().In(scratch_folder_);
    piece.clear();
  }
  // Input that is in order makes one run, however long it is.
  if (runs_.empty() || index_.front().first < runs_.back().last) {
    const uint64_t end = runs_.empty() ? 0 : runs_.back().end;
    runs_.push_back({end, end});
  }
  runs_.back().end += held_.size();
  runs_.back().last = index_.back().first;
  held_.clear();
  index_.clear();
  return {};
}

Status TimeSorter::Merge(const Visitor& visit) {
  const size_t piece_bytes = std::clamp<size_t>(memory_bytes_ / runs_.size(), kKiB, 256 * kKiB);
  std::vector<RunReader> readers;
  using Head = std::pair<Nanos, size_t>;  // A run's next time, and its number.
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  for (const Run& run : runs_) {
    RunReader& reader = readers.emplace_back(file_.get(), run, piece_bytes);
    if (JB_TRY(reader.Next())) heads.emplace(reader.time(), readers.size() - 1);
  }
  while (!heads.empty()) {
    const size_t number = heads.top().second;
    heads.pop();
    RunReader& reader = readers[number];
    bool more = true;
    while (more && (heads.empty() || Head(reader.time(), number) < heads.top())) {
      JB_TRY(visit(reader.time(), reader.record()));
      more = JB_TRY(reader.Next());
    }
    if (more) heads.emplace(reader.time(), number);
  }
  return {};
}

Status TimeSorter::Drain(const Visitor& visit) {
  JB_TRY(status_);
  if (!runs_.empty()) {
    JB_TRY(Spill());
    std::string().swap(held_);
    index_.shrink_to_fit();
    return Merge(visit);
  }
  SortHeld();
  for (const auto& [time, offset] : index_) JB_TRY(visit(time, FrameAt(offset).substr(kFrameHeaderBytes)));
  return {};
}

}  // namespace jankbox::importer
