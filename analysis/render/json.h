#pragma once

#include <string>

#include "analysis/verdict.h"

namespace jankbox::render {

// One JSON object, in ASCII whatever the bundle holds. What was not captured is null.
std::string VerdictJson(const analysis::Verdict& verdict);

}  // namespace jankbox::render
