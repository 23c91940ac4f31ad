#include "tests/support/source_root.h"

namespace jankbox {

const char* SourceRoot() { return JANKBOX_SOURCE_ROOT; }

}  // namespace jankbox
