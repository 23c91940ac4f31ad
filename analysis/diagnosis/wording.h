// Puts a finding into sentences.
#pragma once

#include <string>
#include <vector>

#include "analysis/diagnosis/verdict.h"
#include "analysis/diagnosis/wait_chain.h"

namespace jankbox::analysis {

// These two need the glitch's culprit, chain and requests filled in.
std::string SummaryOf(const Glitch& glitch, const Finding& finding, const Trace& trace);
std::vector<Evidence> EvidenceFor(const Glitch& glitch, const Finding& finding, Inquiry& inquiry);

// What could not be seen, and mattered.
std::vector<std::string> MissingFrom(const Finding& finding, Nanos duration);

// For a glitch that takes its verdict from the first of its stalls.
std::string SummaryByWorstStall(const Glitch& glitch);

}  // namespace jankbox::analysis
