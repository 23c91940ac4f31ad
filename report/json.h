#pragma once

#include <string>

#include "analysis/diagnosis/verdict.h"

namespace jankbox::report {

// One JSON object, in ASCII whatever the bundle holds. What was not captured is null.
std::string VerdictJson(const analysis::Verdict& verdict);

}  // namespace jankbox::report
