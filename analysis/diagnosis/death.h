// Explains why an app died: which signal ended it, who sent that, and who held the memory.
#pragma once

#include "analysis/diagnosis/context.h"
#include "analysis/diagnosis/verdict.h"

namespace jankbox::analysis {

// The caller sets the glitch's kind, app, ids, time and signal.
void ExplainCrash(DiagnosisContext& context, Glitch& glitch);
void ExplainOomKill(DiagnosisContext& context, Glitch& glitch);

// If a freeze ended only because a signal ended its process, adds that to its verdict. `frame` may be null.
void NoteDeathInFreeze(DiagnosisContext& context, const Frame* frame, Glitch& glitch);

}  // namespace jankbox::analysis
