// Reads an archive in one pass. Nothing is extracted, so its names are only ever text.
// An error has a system_code only if the source failed with one.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "bundle/read/byte_source.h"

struct archive;

namespace jankbox::importer {

class ArchiveReader {
 public:
  enum class Form {
    kFiles,       // tar or zip
    kCompressed,  // xz, bzip2 or lz4, around one file
  };

  ArchiveReader(bundle::ByteSource source, Form form);
  ArchiveReader(const ArchiveReader&) = delete;

  // The name of the next regular file, or nothing at the end.
  Result<std::optional<std::string>> NextFile();
  // The next piece of that file, as a ByteSource gives it.
  Result<std::string_view> Read();

 private:
  Error Failure() const;

  bundle::ByteSource source_;
  Status source_status_;
  std::string piece_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  bool opened_ = false;
};

// The content of a Form::kCompressed file.
bundle::ByteSource UnpackedByLibarchive(bundle::ByteSource compressed);

}  // namespace jankbox::importer
