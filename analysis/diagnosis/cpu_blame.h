#pragma once

#include <cstdint>

#include "analysis/diagnosis/inquiry.h"

namespace jankbox::analysis {

// The thread ran on `cpu`. The share of that time which a limit on the clock added is cpu_throttled.
void ChargeRunning(Inquiry& inquiry, uint32_t tid, uint16_t cpu, Span part, Ledger& ledger);

// The thread was ready during `part` of `interval`, which is one of thread.states.
void ChargeRunnable(Inquiry& inquiry, const Thread& thread, const StateInterval& interval, Span part,
                    Ledger& ledger);

}  // namespace jankbox::analysis
