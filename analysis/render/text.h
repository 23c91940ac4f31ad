#pragma once

#include <string>

#include "analysis/verdict.h"

namespace jankbox::render {

// For a terminal of 100 columns, and safe on one whatever the bundle holds.
std::string VerdictText(const analysis::Verdict& verdict);

}  // namespace jankbox::render
