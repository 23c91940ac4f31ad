// Explains a reset by the kernel's panic, and by what was stuck when the device last saved its events.
#pragma once

#include "analysis/diagnosis/context.h"
#include "analysis/diagnosis/verdict.h"

namespace jankbox::analysis {

// The glitch takes its times from what was stuck. If nothing was, it has no length.
void ExplainReset(DiagnosisContext& context, Glitch& glitch);

}  // namespace jankbox::analysis
