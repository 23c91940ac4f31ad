// The second pass over a session, which writes its rows in time order.
#pragma once

#include "import/iotracer/session_clock.h"
#include "import/output/bundle_draft.h"
#include "import/output/time_sorter.h"

namespace jankbox::importer {

// Empties `rows`, which holds RowEncoder's records, into the draft's streams.
Status WriteSessionRows(TimeSorter& rows, const SessionClock::Timeline& clock, BundleDraft& draft);

}  // namespace jankbox::importer
