// Reads a patch, which may be hostile. It decompresses no more than the manifest declares.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "replay/log/log.h"
#include "replay/ship/content.h"
#include "replay/ship/manifest.h"
#include "replay/ship/patch_writer.h"

namespace jankbox::ship {

// Opens `path`, or stdin for "-". What comes through a pipe is kept in an unnamed file, up to `most_bytes`.
Result<PatchFile> ReceivePatch(const std::string& path, uint64_t most_bytes);

class PatchReader {
 public:
  // Checks the checksum, the manifest and the log. `patch` must outlive the reader.
  static Result<PatchReader> Open(const PatchFile& patch);

  const Manifest& manifest() const { return manifest_; }
  // Has a value if the manifest has an operation.
  const std::optional<replay::Log>& log() const { return log_; }

  // Returns the content of the next result whose source is the patch. The source borrows the reader.
  ByteSource NextResult(uint64_t size);
  // Fails if anything follows the last result.
  Status Finish();

 private:
  Result<std::string_view> Next(uint64_t most_bytes);
  Result<std::string> Take(uint64_t size);
  Result<std::string> TakeWithSize(const char* what, uint64_t most_bytes);

  ByteSource content_;
  std::string_view unread_;
  Manifest manifest_;
  std::optional<replay::Log> log_;
};

}  // namespace jankbox::ship
