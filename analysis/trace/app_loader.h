#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "analysis/trace/row_source.h"
#include "analysis/trace/trace.h"

namespace jankbox::analysis {

// Pairs the rows of the `app` stream into a trace's frames and slices.
class AppLoader {
 public:
  explicit AppLoader(Trace& trace) : trace_(trace) {}

  Status Read(RowSource& rows);
  // The trace's tasks must be loaded and sorted.
  void Finish();

 private:
  struct Columns;

  uint32_t AppOf(RowSource& row, const Columns& columns);
  void ReadFrameEvent(RowSource& row, const Columns& columns, uint32_t app, std::string_view event);

  Trace& trace_;
  std::map<uint32_t, uint32_t> app_of_client_;
  std::map<std::pair<uint32_t, uint64_t>, Frame> open_frames_;                // By app and frame.
  std::map<std::pair<uint32_t, uint32_t>, std::vector<size_t>> open_slices_;  // By app and thread.
};

}  // namespace jankbox::analysis
