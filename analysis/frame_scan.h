#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "analysis/longest.h"
#include "analysis/overview.h"
#include "bundle/reader.h"

namespace jankbox::analysis {

// Finds a bundle's slowest frames. Give it every table, in any order; it reads those it needs.
class FrameScan {
 public:
  Status Read(bundle::Table& table);
  FrameOverview Finish(const bundle::Manifest& manifest) &&;

 private:
  struct AppColumns;
  using ThreadKey = std::pair<uint32_t, uint32_t>;  // Client and thread.
  using FrameKey = std::pair<uint32_t, uint64_t>;   // Client and frame.

  struct Slice {
    const std::string* name;  // In names_.
    Nanos begin;
    Nanos end;  // kNever while it is open.
  };
  struct Thread {
    std::vector<Slice> slices;
    std::vector<size_t> open;  // Into `slices`, innermost last.
  };

  Status ReadAppEvents(bundle::Table& table);
  Status ReadExits(bundle::Table& table);
  void ReadSliceEvent(const bundle::Table& row, const AppColumns& columns, bool begins);
  void ReadFrameEvent(const bundle::Table& row, const AppColumns& columns, std::string_view event);
  void Close(SlowFrame frame, Nanos end);
  void CloseOpenFrames(const bundle::Manifest& manifest);
  std::optional<SliceTime> LongestSliceIn(const SlowFrame& frame) const;

  FrameOverview overview_;
  Longest<SlowFrame> slowest_;
  std::map<FrameKey, SlowFrame> open_frames_;
  std::map<ThreadKey, Thread> threads_;
  std::set<std::string, std::less<>> names_;
  std::set<std::pair<uint32_t, Nanos>> process_exits_;  // Pid and time.
};

}  // namespace jankbox::analysis
