// Exports a trace and its verdict for Perfetto's viewer.
#pragma once

#include <string>

#include "analysis/diagnosis/verdict.h"

namespace jankbox::report {

// Returns a trace in Perfetto's protobuf format, with the bundle's own mono_ns as its times.
std::string PerfettoTrace(const analysis::Trace& trace, const analysis::Verdict& verdict);

}  // namespace jankbox::report
