#pragma once

#include <cstdint>
#include <span>

#include "analysis/diagnosis/inquiry.h"

namespace jankbox::analysis {

// Charges all of `spans`, which are disjoint and in order, by what the thread did in them. It follows no
// wait to another thread.
Ledger AccountFor(Inquiry& inquiry, uint32_t tid, std::span<const Span> spans);

// Adds the whole of `span` to `breakdown`.
void AddStates(Inquiry& inquiry, uint32_t tid, Span span, Breakdown& breakdown);

}  // namespace jankbox::analysis
