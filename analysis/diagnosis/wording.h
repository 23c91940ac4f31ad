// Puts a finding into sentences.
#pragma once

#include <string>
#include <vector>

#include "analysis/diagnosis/verdict.h"
#include "analysis/diagnosis/wait_chain.h"

namespace jankbox::analysis {

// SummaryOf and EvidenceFor need the glitch's culprit, chain and requests to be filled in.
std::string SummaryOf(const Glitch& glitch, const Finding& finding, const Trace& trace);
std::vector<Evidence> EvidenceFor(const Glitch& glitch, const Finding& finding, DiagnosisContext& context);

// Adds the libc call that took much of the time, if any, for the glitch's thread and the last in its chain.
void AddCallEvidence(DiagnosisContext& context, Glitch& glitch);

// Returns a sentence for each gap in the evidence that was decisive or covered a notable part of the glitch.
std::vector<std::string> MissingFrom(const Finding& finding, Nanos duration);

// Returns the summary of a glitch that takes its verdict from the first of its stalls.
std::string SummaryByWorstStall(const Glitch& glitch);

}  // namespace jankbox::analysis
