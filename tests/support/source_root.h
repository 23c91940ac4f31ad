#pragma once

namespace jankbox {

// The absolute path of the source tree. Only source_root.cc is compiled with it, so that ccache finds every
// other test's object whichever clone built it.
const char* SourceRoot();

}  // namespace jankbox
