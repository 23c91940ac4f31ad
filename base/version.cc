#include "base/version.h"

namespace jankbox {

const char* Version() { return JANKBOX_VERSION; }

}  // namespace jankbox
