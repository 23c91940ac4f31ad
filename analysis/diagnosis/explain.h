// Works out the cause, culprit and evidence of one glitch. The caller sets its kind, app, ids and times.
#pragma once

#include <cstdint>

#include "analysis/diagnosis/context.h"
#include "analysis/diagnosis/verdict.h"

namespace jankbox::analysis {

// Explains a glitch by what its thread did. `frame` is null unless the glitch is a frame in the trace.
void ExplainThread(DiagnosisContext& context, const Frame* frame, Glitch& glitch);
// Explains a glitch by what `device` did, which may be kNoDevice.
void ExplainRequest(DiagnosisContext& context, uint32_t device, Glitch& glitch);
// Explains a glitch by what its app's threads did in their slow frames.
void ExplainSlowFrames(DiagnosisContext& context, uint32_t client, Glitch& glitch);
// Gives a glitch that has no length the cause and culprit of `blame`, whose target is named as of `moment`.
void ExplainMoment(DiagnosisContext& context, Blame blame, Nanos moment, Glitch& glitch);
void LeaveUnexplained(DiagnosisContext& context, UnknownReason reason, Glitch& glitch);

}  // namespace jankbox::analysis
