// What the `replay` stream adds to a verdict: which libc call a thread was in.
#pragma once

#include "analysis/diagnosis/inquiry.h"
#include "analysis/diagnosis/verdict.h"

namespace jankbox::analysis {

// For the glitch's thread and the last of its chain: the call that held much of its time, if one did.
void AddCallEvidence(Inquiry& inquiry, Glitch& glitch);

}  // namespace jankbox::analysis
