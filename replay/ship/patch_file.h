// Writes and reads patch files; see docs/reference/patch-format.md. A patch that is read may be hostile, so
// the reader decompresses no more than the manifest declares.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "replay/log/log.h"
#include "replay/ship/content.h"
#include "replay/ship/manifest.h"

namespace jankbox::ship {

inline constexpr std::string_view kPatchMagic{"JBPATCH\1"};  // The last byte is the format.
// The format of a patch that changes owners or attributes. A reader of format 1 would skip those changes, and
// so give more access than the command did.
inline constexpr char kFormatWithMetadata = 2;

struct PatchFile {
  Fd file;
  uint64_t size = 0;
};

// Gives the sink the content of a result whose source is the patch.
using ResultReader = std::function<Status(const std::string& path, const Item& result, const ByteSink& sink)>;

// Writes to an unnamed file. Returns nullopt as soon as the patch is larger than `max_bytes`.
Result<std::optional<PatchFile>> WritePatch(const Manifest& manifest, std::string_view log,
                                            const ResultReader& read_result, uint64_t max_bytes = UINT64_MAX);

// Opens `path`, or stdin for "-". What comes through a pipe is kept in an unnamed file, up to `max_bytes`.
Result<PatchFile> ReceivePatch(const std::string& path, uint64_t max_bytes);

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
  Result<std::string_view> Next(uint64_t max_bytes);
  Result<std::string> Take(uint64_t size);
  Result<std::string> TakeWithSize(const char* what, uint64_t max_bytes);

  ByteSource content_;
  std::string_view unread_;
  Manifest manifest_;
  std::optional<replay::Log> log_;
};

}  // namespace jankbox::ship
