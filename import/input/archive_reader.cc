#include "import/input/archive_reader.h"

#include <archive.h>
#include <archive_entry.h>

#include <utility>

#include "base/text.h"
#include "base/units.h"

namespace jankbox::importer {

ArchiveReader::ArchiveReader(bundle::ByteSource source, Form form)
    : source_(std::move(source)), archive_(archive_read_new(), archive_read_free) {
  archive* const reader = archive_.get();
  if (reader == nullptr) return;
  if (form == Form::kFiles) {
    archive_read_support_format_tar(reader);
    archive_read_support_format_zip_streamable(reader);
  } else {
    archive_read_support_format_raw(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_filter_bzip2(reader);
    archive_read_support_filter_lz4(reader);
  }
  // To libarchive a failure looks like the end of the input, so that it gives all that came before.
  const auto pull = [](archive*, void* context, const void** data) -> la_ssize_t {
    auto& self = *static_cast<ArchiveReader*>(context);
    if (!self.source_status_) return 0;
    const Result<std::string_view> piece = self.source_();
    if (!piece) {
      self.source_status_ = piece.error();
      return 0;
    }
    *data = piece->data();
    return static_cast<la_ssize_t>(piece->size());
  };
  opened_ = archive_read_open(reader, this, nullptr, pull, nullptr) == ARCHIVE_OK;
}

Error ArchiveReader::Failure() const {
  if (!source_status_) return source_status_.error();
  if (!archive_) return SystemError(ENOMEM, "cannot read it");
  const char* cause = archive_error_string(archive_.get());
  return Fail("it does not unpack ({})", Printable(Trim(cause != nullptr ? cause : "cut short")));
}

Result<std::optional<std::string>> ArchiveReader::NextFile() {
  while (opened_) {
    archive_entry* entry = nullptr;
    const int code = archive_read_next_header(archive_.get(), &entry);
    if (code == ARCHIVE_EOF && source_status_) return std::nullopt;
    // A warning is about a name that this locale cannot spell.
    if (code != ARCHIVE_OK && code != ARCHIVE_WARN) break;
    if (archive_entry_filetype(entry) != AE_IFREG) continue;
    const char* name = archive_entry_pathname(entry);
    if (name == nullptr) name = archive_entry_pathname_utf8(entry);
    return std::string(name != nullptr ? name : "");
  }
  return Failure();
}

Result<std::string_view> ArchiveReader::Read() {
  // Pieces are small, since a read that meets damage returns nothing at all.
  piece_.resize(4 * kKiB);
  const la_ssize_t size = archive_read_data(archive_.get(), piece_.data(), piece_.size());
  if (size < 0) return Failure();
  return std::string_view(piece_.data(), static_cast<size_t>(size));
}

bundle::ByteSource UnpackedByLibarchive(bundle::ByteSource compressed) {
  auto reader = std::make_shared<ArchiveReader>(std::move(compressed), ArchiveReader::Form::kCompressed);
  return [reader, begun = false]() mutable -> Result<std::string_view> {
    if (!std::exchange(begun, true)) JB_TRY(reader->NextFile());
    return reader->Read();
  };
}

}  // namespace jankbox::importer
