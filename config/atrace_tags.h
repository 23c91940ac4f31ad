// Parses and formats atrace.tags: the parts of Android that write markers, named as Android's atrace command
// names them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace jankbox::config {

// The bit for the markers that apps write themselves.
inline constexpr uint64_t kAtraceAppTag = 1 << 12;

// These convert between tag names, separated by commas or spaces, and the bits of
// debug.atrace.tags.enableflags.
Result<uint64_t> ParseAtraceTags(std::string_view text);
std::string FormatAtraceTags(uint64_t tags);

}  // namespace jankbox::config
