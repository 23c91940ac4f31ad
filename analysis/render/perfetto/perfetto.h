#pragma once

#include <string>

#include "analysis/verdict.h"

namespace jankbox::render {

// A trace in Perfetto's protobuf format, with the bundle's own mono_ns as its times.
std::string PerfettoTrace(const analysis::Trace& trace, const analysis::Verdict& verdict);

}  // namespace jankbox::render
