// Writes and reads patch files; see docs/reference/patch-format.md. A patch that is read may be hostile, so
// the reader decompresses no more than the manifest declares.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "replay/ship/content.h"
#include "replay/ship/manifest.h"

namespace jankbox::ship {

inline constexpr std::string_view kPatchMagic{"JBPATCH\1"};  // The last byte is the format.

struct PatchFile {
  Fd file;
  uint64_t size = 0;
};

// Gives the sink the content of a result whose source is the patch.
using ResultReader = std::function<Status(const std::string& path, const Item& result, const ByteSink& sink)>;

// Writes to an unnamed file. Returns nullopt as soon as the patch is larger than `most_bytes`.
Result<std::optional<PatchFile>> WritePatch(const Manifest& manifest, std::string_view log,
                                            const ResultReader& read_result,
                                            uint64_t most_bytes = UINT64_MAX);

}  // namespace jankbox::ship
