// A manifest has room for only an import's longest glitches. Figures from those alone would be too few and
// too long, so fleet analysis finds the others again in the bundle's rows.
#pragma once

#include "analysis/trace/trace.h"

namespace jankbox::fleet {

// Appends a trigger for each late frame and slow request that the import left out. Any other bundle stays as
// it is.
void AddUnlistedGlitches(analysis::Trace& trace);

}  // namespace jankbox::fleet
