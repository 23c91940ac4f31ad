#include "bundle/read/tar_reader.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "bundle/read/damage.h"

namespace jankbox::bundle {
namespace {

constexpr size_t kMaxFileNameBytes = 255;
constexpr uint64_t kEndMarkerBytes = 1024;

bool IsSafeFileName(std::string_view name) {
  constexpr std::string_view kAllowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-/";
  if (name.size() > kMaxFileNameBytes || name.find_first_not_of(kAllowed) != std::string_view::npos)
    return false;
  const std::vector<std::string_view> components = Split(name, '/');
  return std::none_of(components.begin(), components.end(),
                      [](std::string_view component) { return component.empty() || component[0] == '.'; });
}

}  // namespace

TarReader::TarReader(ByteSource source, size_t max_files, uint64_t max_bytes)
    : source_(std::move(source)),
      max_files_(max_files),
      max_bytes_(max_bytes),
      tar_(nullptr, archive_read_free) {}

Status TarReader::Open() {
  tar_.reset(archive_read_new());
  if (!tar_ || archive_read_support_format_tar(tar_.get()) != ARCHIVE_OK) {
    return SystemError(ENOMEM, "cannot read the bundle");
  }
  const auto read = [](archive*, void* reader, const void** data) -> la_ssize_t {
    const std::string_view piece = static_cast<TarReader*>(reader)->Pull();
    *data = piece.data();
    return static_cast<la_ssize_t>(piece.size());
  };
  if (archive_read_open(tar_.get(), this, nullptr, read, nullptr) != ARCHIVE_OK) return Failure();
  return {};
}

// A failure is shown to libarchive as the end of the input, and kept in source_status_ for Failure and
// CheckEnd.
std::string_view TarReader::Pull() {
  if (source_ended_) return {};
  const Result<std::string_view> piece = source_();
  if (!piece) {
    Error error = piece.error();
    if (error.system_code == 0) error.system_code = EIO;
    source_status_ = std::move(error);
  } else if (piece->size() > max_bytes_ - pulled_bytes_) {
    source_status_ =
        Fail("the bundle is over the limit of {}; record a shorter window", FormatSize(max_bytes_));
  }
  source_ended_ = !source_status_ || piece->empty();
  if (source_ended_) return {};
  if (const size_t last = piece->find_last_not_of('\0'); last != std::string_view::npos) {
    content_bytes_ = pulled_bytes_ + last + 1;
  }
  pulled_bytes_ += piece->size();
  return *piece;
}

Error TarReader::Failure() const {
  if (!source_status_) return source_status_.error();
  if (pulled_bytes_ == 0) return Fail("not a bundle: it is empty; export or copy it again");
  if (names_.empty()) {
    return Fail(
        "not a bundle: it does not start as a plain tar does; name a file from `jankbox spool export`");
  }
  return source_ended_ ? Damaged("it is cut short, at {} bytes", pulled_bytes_)
                       : Damaged("its tar has a broken header");
}

// libarchive takes an input that stops between two files for a whole tar, and ignores all that follows a
// block of zeros, which other readers may not.
Status TarReader::CheckEnd() {
  const auto files_end = static_cast<uint64_t>(archive_read_header_position(tar_.get()));
  while (content_bytes_ <= files_end && !source_ended_) Pull();
  if (content_bytes_ > files_end && !names_.empty()) return Damaged("there is data after the end of its tar");
  if (!source_status_ || names_.empty() || pulled_bytes_ < files_end + kEndMarkerBytes) return Failure();
  return {};
}

Result<std::optional<std::string>> TarReader::NextFile() {
  if (!tar_) JB_TRY(Open());
  archive_entry* entry = nullptr;
  const int outcome = archive_read_next_header(tar_.get(), &entry);
  if (outcome == ARCHIVE_EOF) {
    JB_TRY(CheckEnd());
    return std::optional<std::string>();
  }
  if (outcome != ARCHIVE_OK || archive_entry_pathname(entry) == nullptr) return Failure();

  std::string name = archive_entry_pathname(entry);
  if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr ||
      archive_entry_sparse_count(entry) > 0) {
    return Damaged("{} is not a regular file", Quoted(name));
  }
  if (!IsSafeFileName(name)) return Damaged("{} is not a safe, relative file name", Quoted(name));
  if (!names_.insert(name).second) return Damaged("it holds {} twice", name);
  if (names_.size() > max_files_) return Damaged("it holds more than {} files", max_files_);
  return name;
}

Result<std::string_view> TarReader::NextPiece() {
  const void* data = nullptr;
  size_t size = 0;
  la_int64_t offset = 0;
  while (size == 0) {
    const int outcome = archive_read_data_block(tar_.get(), &data, &size, &offset);
    if (outcome == ARCHIVE_EOF) return std::string_view();
    if (outcome != ARCHIVE_OK) return Failure();
  }
  return std::string_view(static_cast<const char*>(data), size);
}

}  // namespace jankbox::bundle
