// Moves the content of files in bounded memory, and checks it on the way.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/files.h"
#include "base/result.h"
#include "bundle/read/byte_source.h"

namespace jankbox::ship {

using bundle::ByteSource;
using ByteSink = std::function<Status(std::string_view)>;

// Reads `size` bytes of a file, from `start`. The source borrows `fd`, and fails if the file ends sooner.
ByteSource SourceOf(int fd, uint64_t start, uint64_t size);
// Writes from `start`, and leaves runs of zeros as holes. So that part of the file must never have been
// written.
ByteSink SparseSink(int fd, uint64_t start);

Status CopyBytes(const ByteSource& source, const ByteSink& sink);
// Like CopyBytes, and returns the SHA-256 of the bytes. `sink` may be empty.
Result<std::string> CopyAndHash(const ByteSource& source, const ByteSink& sink = {});

Status SetFileSize(int fd, uint64_t size);
Result<uint64_t> FreeBytes(int fd);

}  // namespace jankbox::ship
