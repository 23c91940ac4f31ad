#include "import/ftrace/marker_rows.h"

#include <string>

#include "base/text.h"
#include "bundle/streams/record_words.h"

namespace jankbox::importer {

std::string_view MarkerRows::AppOf(uint32_t pid) const {
  const std::string_view name = tasks_.Find(pid).name;
  return name.empty() ? "unknown" : name;
}

// Up to and with the name.
bundle::StreamWriter& MarkerRows::BeginRow(events::Kind kind, uint32_t tid, std::string_view name) {
  const uint32_t pid = tasks_.Find(tid).pid;
  stream_.Word(bundle::EventWord(kind)).Text(AppOf(pid)).Empty().Number(pid).Number(bundle::IfKnown(pid));
  return stream_.Number(bundle::IfKnown(tid)).Text(name);
}

void MarkerRows::WriteFrameRow(events::Kind kind, uint32_t tid, const Stack& stack, Nanos time) {
  BeginRow(kind, tid).Empty().Number(stack.frame).Number(stack.frame_start).Number(budget_).EndRow(time);
}

void MarkerRows::Judge(uint32_t tid, const Stack& stack, Nanos end, bool ongoing) {
  constexpr size_t kMaxApps = 1000;
  const uint32_t pid = tasks_.Find(tid).pid;
  const std::string app = ValidUtf8(AppOf(pid));
  events::Totals& totals = draft_.manifest().totals;
  ++totals.frames;
  if (totals.apps.size() < kMaxApps || totals.apps.contains(app)) ++totals.apps[app].frames;
  if (end - stack.frame_start <= budget_) return;
  draft_.glitches().Add({.kind = std::string(events::NameOf(events::GlitchKind::kJank)),
                         .at = end,
                         .start = stack.frame_start,
                         .end = end,
                         .ongoing = ongoing,
                         .app = app,
                         .client = pid,
                         .pid = pid,
                         .tid = tid,
                         .frame = stack.frame,
                         .budget = budget_});
}

// Closes what is open above `depth`, with no trust in the time.
void MarkerRows::Unwind(uint32_t tid, Stack& stack, uint64_t depth, Nanos time) {
  for (; stack.depth > depth; --stack.depth) {
    if (stack.frame != 0 && stack.depth == stack.frame_depth) {
      WriteFrameRow(events::Kind::kFrameCancel, tid, stack, time);
      stack.frame = 0;
      ++draft_.manifest().lost["frame_end_unseen"];
    } else {
      BeginRow(events::Kind::kSliceEnd, tid).Empty(4).EndRow(time);
    }
  }
}

void MarkerRows::Begin(const Marker& marker, Stack& stack, std::string_view name, Nanos time) {
  // Frames do not nest, so some end in the last one is missing.
  if (marker.is_frame && stack.frame != 0) Unwind(marker.tid, stack, stack.frame_depth - 1, time);
  ++stack.depth;
  if (!marker.is_frame) return BeginRow(events::Kind::kSliceBegin, marker.tid, name).Empty(4).EndRow(time);
  stack = {.depth = stack.depth, .frame = ++frames_begun_, .frame_depth = stack.depth, .frame_start = time};
  WriteFrameRow(events::Kind::kFrameBegin, marker.tid, stack, time);
}

// With nothing open, it ends a slice that began before the trace did.
void MarkerRows::End(uint32_t tid, Stack& stack, Nanos time) {
  if (stack.frame != 0 && stack.depth == stack.frame_depth) {
    WriteFrameRow(events::Kind::kFrameEnd, tid, stack, time);
    Judge(tid, stack, time, /*ongoing=*/false);
    stack.frame = 0;
  } else {
    BeginRow(events::Kind::kSliceEnd, tid).Empty(4).EndRow(time);
  }
  if (stack.depth > 0) --stack.depth;
}

void MarkerRows::Write(const Marker& marker, std::string_view name, Nanos time) {
  if (marker.kind == events::MarkerKind::kCounter) {
    return BeginRow(events::Kind::kCounter, marker.tid, name).Number(marker.value).Empty(3).EndRow(time);
  }
  if (marker.kind == events::MarkerKind::kInstant) {
    return BeginRow(events::Kind::kInstant, marker.tid, name).Empty(4).EndRow(time);
  }
  if (stacks_.size() >= ThreadCensus::kMaxThreads) CloseAll(time);
  Stack& stack = stacks_[marker.tid];
  marker.kind == events::MarkerKind::kBegin ? Begin(marker, stack, name, time) : End(marker.tid, stack, time);
}

void MarkerRows::CloseAll(Nanos time) {
  for (auto& [tid, stack] : stacks_) Unwind(tid, stack, 0, time);
  stacks_.clear();
}

void MarkerRows::CutFrame(uint32_t tid, const Stack& stack, Nanos time) {
  if (stack.frame == 0) return;
  if (time - stack.frame_start > budget_) {
    Judge(tid, stack, time, /*ongoing=*/true);
  } else {
    WriteFrameRow(events::Kind::kFrameCancel, tid, stack, time);
  }
}

void MarkerRows::EndThread(uint32_t tid, Nanos time) {
  if (const auto ended = stacks_.extract(tid)) CutFrame(tid, ended.mapped(), time);
}

void MarkerRows::Finish(Nanos end) {
  for (const auto& [tid, stack] : stacks_) CutFrame(tid, stack, end);
}

}  // namespace jankbox::importer
