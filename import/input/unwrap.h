#pragma once

#include "bundle/read/byte_source.h"
#include "import/input/peeked_source.h"

namespace jankbox::importer {

// Takes off whatever the first bytes show to be around the content: compression, atrace's own wrapping,
// UTF-16 and a byte order mark.
PeekedSource Unwrap(bundle::ByteSource source);

}  // namespace jankbox::importer
