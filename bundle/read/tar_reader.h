// Streams the files of a tar that anyone may have made. It accepts only what a bundle may hold: regular
// files, with safe relative names, each once, and then a whole end marker. After an error, the reader must
// not be used again.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/result.h"
#include "bundle/read/byte_source.h"

struct archive;

namespace jankbox::bundle {

class TarReader {
 public:
  TarReader(ByteSource source, size_t max_files, uint64_t max_bytes);
  TarReader(const TarReader&) = delete;  // libarchive holds its address.
  TarReader& operator=(const TarReader&) = delete;

  // The next file's name, or nothing once the tar has ended soundly.
  Result<std::optional<std::string>> NextFile();
  // The next piece of that file, valid until the next call; empty at its end.
  Result<std::string_view> NextPiece();

 private:
  Status Open();
  std::string_view Pull();
  Status CheckEnd();
  Error Failure() const;

  ByteSource source_;
  const size_t max_files_;
  const uint64_t max_bytes_;
  Status source_status_;
  bool source_ended_ = false;
  uint64_t pulled_bytes_ = 0;
  uint64_t content_bytes_ = 0;  // Up to the last byte that is not zero.
  std::set<std::string> names_;
  std::unique_ptr<archive, int (*)(archive*)> tar_;
};

}  // namespace jankbox::bundle
