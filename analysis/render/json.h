#pragma once

#include <string>

#include "analysis/overview.h"

namespace jankbox::render {

// One JSON object, in ASCII whatever the bundle holds. What was not captured is null.
std::string OverviewJson(const analysis::Overview& overview);

}  // namespace jankbox::render
