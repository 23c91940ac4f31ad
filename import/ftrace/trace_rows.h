// The second pass over a text trace, which turns its events into rows.
#pragma once

#include <vector>

#include "import/ftrace/event_reader.h"
#include "import/output/bundle_draft.h"

namespace jankbox::importer {

// Empties the queue into the draft's streams.
Status WriteTraceRows(EventQueue& queue, const TraceFeatures& features, std::vector<Thread> threads,
                      Nanos frame_budget, BundleDraft& draft);

}  // namespace jankbox::importer
