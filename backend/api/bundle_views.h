// Views of one bundle. Like its analysis, each is made by a process of its own, so that no bundle can break
// the server by being looked at.
#pragma once

#include <string_view>

#include "base/result.h"

namespace jankbox::backend {

inline constexpr const char* kViewCommand = "view-stdin";

// That process's side. `view` is verdict, timeline or perfetto.
Status WriteViewOfStandardInput(std::string_view view);

}  // namespace jankbox::backend
