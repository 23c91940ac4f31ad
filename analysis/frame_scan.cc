#include "analysis/frame_scan.h"

#include <algorithm>

namespace jankbox::analysis {

struct FrameScan::AppColumns {
  explicit AppColumns(const bundle::Table& table)
      : event(table.Find("event")),
        app(table.Find("app")),
        app_version(table.Find("app_version")),
        client(table.Find("client")),
        pid(table.Find("pid")),
        tid(table.Find("tid")),
        name(table.Find("name")),
        frame(table.Find("frame")),
        intended_start(table.Find("intended_start_mono_ns")),
        budget(table.Find("budget_ns")) {}

  bundle::Column event, app, app_version, client, pid, tid, name, frame, intended_start, budget;
};

Status FrameScan::Read(bundle::Table& table) {
  if (table.stream() == bundle::kAppStream.name) return ReadAppEvents(table);
  if (table.stream() == bundle::kTaskStream.name) return ReadExits(table);
  return {};
}

Status FrameScan::ReadAppEvents(bundle::Table& table) {
  const AppColumns columns(table);
  while (JB_TRY(table.Next())) {
    const std::string_view event = table.Text(columns.event);
    if (event == "slice_begin" || event == "slice_end") {
      ReadSliceEvent(table, columns, event == "slice_begin");
    } else if (event.starts_with("frame_")) {
      ReadFrameEvent(table, columns, event);
    }
  }
  return {};
}

Status FrameScan::ReadExits(bundle::Table& table) {
  const bundle::Column event = table.Find("event");
  const bundle::Column pid = table.Find("pid");
  const bundle::Column tid = table.Find("tid");
  while (JB_TRY(table.Next())) {
    if (table.Text(event) != "exit" || table.Text(pid) != table.Text(tid)) continue;
    if (const auto process = table.Number<uint32_t>(pid)) process_exits_.emplace(*process, table.mono());
  }
  return {};
}

void FrameScan::ReadSliceEvent(const bundle::Table& row, const AppColumns& columns, bool begins) {
  Thread& thread = threads_[{row.Number<uint32_t>(columns.client).value_or(0),
                             row.Number<uint32_t>(columns.tid).value_or(0)}];
  if (begins) {
    auto name = names_.find(row.Text(columns.name));
    if (name == names_.end()) name = names_.emplace(row.Text(columns.name)).first;
    thread.open.push_back(thread.slices.size());
    thread.slices.push_back({&*name, row.mono(), kNever});
  } else if (!thread.open.empty()) {
    thread.slices[thread.open.back()].end = row.mono();
    thread.open.pop_back();
  }
}

void FrameScan::ReadFrameEvent(const bundle::Table& row, const AppColumns& columns, std::string_view event) {
  const FrameKey key = {row.Number<uint32_t>(columns.client).value_or(0),
                        row.Number<uint64_t>(columns.frame).value_or(0)};
  const auto described = [&] {
    const Nanos start = row.Time(columns.intended_start).value_or(row.mono());
    return SlowFrame{.app = std::string(row.Text(columns.app)),
                     .app_version = std::string(row.Text(columns.app_version)),
                     .client = key.first,
                     .pid = row.Number<uint32_t>(columns.pid).value_or(0),
                     .tid = row.Number<uint32_t>(columns.tid).value_or(0),
                     .frame = key.second,
                     .start = start,
                     .begun = event == "frame_begin" ? row.mono() : start,
                     .budget = row.Time(columns.budget)};
  };
  if (event == "frame_begin") {
    open_frames_[key] = described();
  } else if (event == "frame_cancel") {
    open_frames_.erase(key);
  } else if (event == "frame_end") {
    auto open = open_frames_.extract(key);
    Close(open ? std::move(open.mapped()) : described(), row.mono());
  }
}

void FrameScan::Close(SlowFrame frame, Nanos end) {
  frame.duration = std::max<Nanos>(end - frame.start, 0);
  ++overview_.count;
  overview_.late += frame.Lateness().value_or(0) > 0;
  if (slowest_.Wants(frame.duration)) slowest_.Offer(std::move(frame));
}

void FrameScan::CloseOpenFrames(const bundle::Manifest& manifest) {
  Nanos app_events_whole_since = manifest.begin;
  for (const bundle::Gap& gap : manifest.gaps) {
    if (gap.reason != bundle::kKernelGap) app_events_whole_since = std::max(app_events_whole_since, gap.end);
  }
  for (auto& [key, frame] : open_frames_) {
    // Its end may just have been lost, and then nothing shows that it was slow.
    if (frame.begun < app_events_whole_since) continue;
    const auto exit = process_exits_.lower_bound({frame.pid, frame.begun});
    const bool exited = exit != process_exits_.end() && exit->first == frame.pid;
    frame.ongoing = true;
    Close(std::move(frame), exited ? exit->second : manifest.end);
  }
}

std::optional<SliceTime> FrameScan::LongestSliceIn(const SlowFrame& frame) const {
  const auto thread = threads_.find({frame.client, frame.tid});
  if (thread == threads_.end()) return std::nullopt;
  const Nanos frame_end = frame.start + frame.duration;
  std::optional<SliceTime> longest;
  for (const Slice& slice : thread->second.slices) {
    if (slice.begin < frame.begun || slice.begin >= frame_end) continue;
    const Nanos duration = std::min(slice.end, frame_end) - slice.begin;
    if (!longest || duration > longest->duration) longest = SliceTime{*slice.name, duration};
  }
  return longest;
}

FrameOverview FrameScan::Finish(const bundle::Manifest& manifest) && {
  CloseOpenFrames(manifest);
  overview_.slowest = std::move(slowest_).Take();
  for (SlowFrame& frame : overview_.slowest) frame.longest_slice = LongestSliceIn(frame);
  return std::move(overview_);
}

}  // namespace jankbox::analysis
