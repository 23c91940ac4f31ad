#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace jankbox::bundle {

// Gives the next piece of some bytes, valid until the next call, or an empty piece at their end.
using ByteSource = std::function<Result<std::string_view>()>;

// `bytes` must outlive the source.
ByteSource MemorySource(std::string_view bytes);
// The file may be a pipe. Errors do not repeat its path.
Result<ByteSource> FileSource(const std::string& path);

}  // namespace jankbox::bundle
