// Each fills in a glitch whose kind, app, ids and times are set.
#pragma once

#include <cstdint>

#include "analysis/diagnosis/inquiry.h"
#include "analysis/diagnosis/verdict.h"

namespace jankbox::analysis {

// By what the glitch's thread did. `frame` is null unless the glitch is a frame that the trace holds.
void ExplainThread(Inquiry& inquiry, const Frame* frame, Glitch& glitch);
// By what a device did. It may be kNoDevice.
void ExplainRequest(Inquiry& inquiry, uint32_t device, Glitch& glitch);
void LeaveUnexplained(Inquiry& inquiry, Doubt doubt, Glitch& glitch);

}  // namespace jankbox::analysis
