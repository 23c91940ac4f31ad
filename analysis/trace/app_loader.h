// Pairs the rows of the `app` stream into a trace's frames and slices.
#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "analysis/trace/cell_values.h"
#include "analysis/trace/trace.h"
#include "bundle/streams/rows.h"

namespace jankbox::analysis {

class AppLoader {
 public:
  AppLoader(Trace& trace, TextPool& texts) : trace_(trace), texts_(texts) {}

  void Add(const bundle::AppRow& row, Nanos mono);
  // The trace's tasks must be loaded and sorted.
  void Finish();

 private:
  uint32_t AppOf(const bundle::AppRow& row);
  void AddFrameEvent(const bundle::AppRow& row, uint32_t app, Nanos mono);

  Trace& trace_;
  TextPool& texts_;
  std::map<uint32_t, uint32_t> app_of_client_;
  std::map<std::pair<uint32_t, uint64_t>, Frame> open_frames_;                // By app and frame.
  std::map<std::pair<uint32_t, uint32_t>, std::vector<size_t>> open_slices_;  // By app and thread.
};

}  // namespace jankbox::analysis
