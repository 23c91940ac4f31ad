// Assigns blame for the time that a thread spent on a CPU or waiting for one.
#pragma once

#include <cstdint>

#include "analysis/diagnosis/context.h"

namespace jankbox::analysis {

// Blames time that the thread ran on `cpu`. The share that a clock limit added counts as cpu_throttled.
void BlameRunningTime(DiagnosisContext& context, uint32_t tid, uint16_t cpu, Span part, BlameTotals& totals);

// Blames time that the thread was runnable. `part` lies in `interval`, which is an element of thread.states.
void BlameRunnableTime(DiagnosisContext& context, const Thread& thread, const StateInterval& interval,
                       Span part, BlameTotals& totals);

}  // namespace jankbox::analysis
