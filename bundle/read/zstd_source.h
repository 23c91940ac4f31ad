#pragma once

#include <string>

#include "bundle/read/byte_source.h"

namespace jankbox::bundle {

// The content of one or more zstd frames, in bounded memory. It ends without an error only after a whole
// frame whose checksum, if it has one, was right. `file_name` is for messages.
ByteSource ZstdSource(ByteSource compressed, std::string file_name);

}  // namespace jankbox::bundle
