// Removes the layers around an input's content.
#pragma once

#include "bundle/read/byte_source.h"
#include "import/input/peeked_source.h"

namespace jankbox::importer {

// The first bytes show each layer: compression, atrace's own wrapping, UTF-16 or a byte order mark.
PeekedSource Unwrap(bundle::ByteSource source);

}  // namespace jankbox::importer
