// What the `replay` stream adds to a trace and to a verdict: which libc call a thread was in.
#pragma once

#include <vector>

#include "analysis/diagnosis/inquiry.h"
#include "analysis/diagnosis/verdict.h"
#include "analysis/trace/row_source.h"

namespace jankbox::analysis {

Status ReadCalls(RowSource& rows, Trace& trace);
void SortCalls(Trace& trace);

// For the glitch's thread and the last of its chain: the call that held much of its time, if one did.
void AddCallEvidence(Inquiry& inquiry, Glitch& glitch);

}  // namespace jankbox::analysis
