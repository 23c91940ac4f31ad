// Formats a verdict as JSON, for `jankbox show --json`.
#pragma once

#include <string>

#include "analysis/diagnosis/verdict.h"

namespace jankbox::report {

// Returns one JSON object, in ASCII whatever the bundle holds. Values that were not captured are null.
std::string VerdictJson(const analysis::Verdict& verdict);

}  // namespace jankbox::report
