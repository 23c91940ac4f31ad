// Divides one thread's time by its state, and assigns blame for each part.
#pragma once

#include <cstdint>
#include <span>

#include "analysis/diagnosis/context.h"

namespace jankbox::analysis {

// Blames all the time in `spans`, which must be disjoint and in order. Waits for another thread are totalled
// by that thread, and are not followed.
BlameTotals BlameThreadTime(DiagnosisContext& context, uint32_t tid, std::span<const Span> spans);

// Adds the whole of `span` to `breakdown`.
void AddStates(DiagnosisContext& context, uint32_t tid, Span span, Breakdown& breakdown);

}  // namespace jankbox::analysis
