// Sources of bytes that are read piece by piece: from memory, from a file, or through zstd.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"
#include "base/text.h"

namespace jankbox::bundle {

// Gives the next piece of some bytes, valid until the next call, or an empty piece at their end.
using ByteSource = std::function<Result<std::string_view>()>;

// `bytes` must outlive the source.
ByteSource MemorySource(std::string_view bytes);
// The file may be a pipe. Errors do not repeat its path.
Result<ByteSource> FileSource(const std::string& path);

// Returns the result of calling `consume` on the file's bytes. Errors begin with the path.
template <class Consumer>
auto ConsumeFile(const std::string& path, Consumer consume) -> decltype(consume(ByteSource())) {
  Result<ByteSource> source = FileSource(path);
  if (!source) return source.error().In(Printable(path));
  auto result = consume(std::move(*source));
  if (!result) return result.error().In(Printable(path));
  return result;
}

// Decompresses one or more zstd frames, in bounded memory. The source ends without an error only after a
// whole frame whose checksum, if it has one, was right. `file_name` is for messages.
ByteSource ZstdSource(ByteSource compressed, std::string file_name);

}  // namespace jankbox::bundle
