#pragma once

#include <string>

#include "analysis/diagnosis/verdict.h"

namespace jankbox::report {

// For a terminal of 100 columns, and safe on one whatever the bundle holds.
std::string VerdictText(const analysis::Verdict& verdict);

}  // namespace jankbox::report
