#pragma once

#include <string>

#include "analysis/overview.h"

namespace jankbox::render {

// For a terminal of 100 columns, and safe on one whatever the bundle holds.
std::string OverviewText(const analysis::Overview& overview);

}  // namespace jankbox::render
