// The release version, which comes from the top CMakeLists.txt.
#pragma once

namespace jankbox {

const char* Version();

}  // namespace jankbox
