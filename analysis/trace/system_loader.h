#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "analysis/trace/row_source.h"
#include "analysis/trace/trace.h"

namespace jankbox::analysis {

// Reads the streams that come from the kernel and /proc into a trace. Give it every table, in any order.
class SystemLoader {
 public:
  explicit SystemLoader(Trace& trace) : trace_(trace) {}

  Status Read(RowSource& rows);
  // Puts each array in the order that Trace promises.
  void Finish();

 private:
  Status ReadSched(RowSource& rows);
  Status ReadTasks(RowSource& rows);
  Status ReadRequests(RowSource& rows);
  Status ReadErrors(RowSource& rows);
  Status ReadDirtyings(RowSource& rows);
  Status ReadSignals(RowSource& rows);
  Status ReadReclaims(RowSource& rows);
  Status ReadFaults(RowSource& rows);
  Status ReadClockLimits(RowSource& rows);
  Status ReadSamples(RowSource& rows);
  uint32_t DeviceOf(RowSource& row, bundle::Column column);

  Trace& trace_;
  std::map<TextId, uint32_t> device_of_text_;
  std::map<uint64_t, uint16_t> errors_;        // By request id.
  std::map<uint32_t, Reclaim> open_reclaims_;  // By thread.
};

}  // namespace jankbox::analysis
