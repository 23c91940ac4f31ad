// Writes atrace markers as the `app` stream, with each process as one client, and finds the late frames.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "import/ftrace/task_rows.h"
#include "import/ftrace/trace_events.h"
#include "import/output/bundle_draft.h"

namespace jankbox::importer {

class MarkerRows {
 public:
  MarkerRows(BundleDraft& draft, const TaskRows& tasks, Nanos frame_budget)
      : draft_(draft), tasks_(tasks), stream_(draft.Stream(bundle::kAppStream)), budget_(frame_budget) {}

  void Write(const Marker& marker, std::string_view name, Nanos time);
  // An end may have been lost, and then the next would close the wrong slice and make a false frame.
  void CloseAll(Nanos time);
  // A frame that is open at its thread's exit, or at the trace's end, is a glitch if it is already late.
  void EndThread(uint32_t tid, Nanos time);
  void Finish(Nanos end);

 private:
  struct Stack {
    uint64_t depth = 0;
    uint64_t frame = 0;  // Zero if none is open.
    uint64_t frame_depth = 0;
    Nanos frame_start = 0;
  };

  std::string_view AppOf(uint32_t pid) const;
  bundle::StreamWriter& BeginRow(events::Kind kind, uint32_t tid, std::string_view name = {});
  void WriteFrameRow(events::Kind kind, uint32_t tid, const Stack& stack, Nanos time);
  void Begin(const Marker& marker, Stack& stack, std::string_view name, Nanos time);
  void End(uint32_t tid, Stack& stack, Nanos time);
  void Unwind(uint32_t tid, Stack& stack, uint64_t depth, Nanos time);
  void CutFrame(uint32_t tid, const Stack& stack, Nanos time);
  void Judge(uint32_t tid, const Stack& stack, Nanos end, bool ongoing);

  BundleDraft& draft_;
  const TaskRows& tasks_;
  bundle::StreamWriter& stream_;
  const Nanos budget_;
  std::map<uint32_t, Stack> stacks_;  // By thread.
  uint64_t frames_begun_ = 0;
};

}  // namespace jankbox::importer
