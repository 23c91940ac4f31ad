// libarchive has these two as well, but drops its last block of output when the input is cut short, and a
// tracer that was killed leaves just such a file. These give every byte that can be had, and then an error
// with no system_code.
#pragma once

#include "bundle/read/byte_source.h"

namespace jankbox::importer {

// gzip or zlib. What follows the last stream is ignored, as gzip does.
bundle::ByteSource Inflated(bundle::ByteSource compressed);
bundle::ByteSource Unzstd(bundle::ByteSource compressed);

}  // namespace jankbox::importer
