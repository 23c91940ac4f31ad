#include "analysis/trace/app_loader.h"

#include <algorithm>
#include <set>

namespace jankbox::analysis {

struct AppLoader::Columns {
  explicit Columns(const RowSource& rows)
      : event(rows->Find("event")),
        app(rows->Find("app")),
        app_version(rows->Find("app_version")),
        client(rows->Find("client")),
        pid(rows->Find("pid")),
        tid(rows->Find("tid")),
        name(rows->Find("name")),
        value(rows->Find("value")),
        frame(rows->Find("frame")),
        intended_start(rows->Find("intended_start_mono_ns")),
        budget(rows->Find("budget_ns")) {}

  bundle::Column event, app, app_version, client, pid, tid, name, value, frame, intended_start, budget;
};

uint32_t AppLoader::AppOf(RowSource& row, const Columns& columns) {
  const uint32_t client = row->Number<uint32_t>(columns.client).value_or(0);
  const auto [place, is_new] = app_of_client_.try_emplace(client, trace_.apps.size());
  if (is_new) {
    trace_.apps.push_back(
        {client, row.Tid(columns.pid), row.Intern(columns.app), row.Intern(columns.app_version)});
  }
  return place->second;
}

Status AppLoader::Read(RowSource& rows) {
  const Columns columns(rows);
  while (JB_TRY(rows.Next())) {
    const std::string_view event = rows->Text(columns.event);
    const uint32_t app = AppOf(rows, columns);
    const uint32_t tid = rows.Tid(columns.tid);
    const Nanos mono = rows->mono();
    if (event == "slice_begin") {
      std::vector<size_t>& open = open_slices_[{app, tid}];
      trace_.slices.push_back({{mono, std::max(mono, trace_.manifest.end)},
                               app,
                               tid,
                               rows.Intern(columns.name),
                               static_cast<uint32_t>(open.size())});
      open.push_back(trace_.slices.size() - 1);
    } else if (event == "slice_end") {
      std::vector<size_t>& open = open_slices_[{app, tid}];
      if (open.empty()) continue;
      trace_.slices[open.back()].span.end = mono;
      open.pop_back();
    } else if (event == "counter" || event == "instant") {
      (event == "counter" ? trace_.counters : trace_.instants)
          .push_back(
              {mono, rows->Number<int64_t>(columns.value).value_or(0), app, tid, rows.Intern(columns.name)});
    } else if (event.starts_with("frame_")) {
      ReadFrameEvent(rows, columns, app, event);
    }
  }
  return {};
}

void AppLoader::ReadFrameEvent(RowSource& row, const Columns& columns, uint32_t app, std::string_view event) {
  const Nanos start = row->Time(columns.intended_start).value_or(row->mono());
  Frame frame{.span = {start, start},
              .begun = event == "frame_begin" ? row->mono() : start,
              .budget = row->Time(columns.budget),
              .frame = row->Number<uint64_t>(columns.frame).value_or(0),
              .app = app,
              .tid = row.Tid(columns.tid)};
  if (event == "frame_begin") {
    open_frames_[{app, frame.frame}] = frame;
    return;
  }
  const auto open = open_frames_.extract({app, frame.frame});
  if (event != "frame_end") return;
  if (open) frame = open.mapped();
  frame.end_tid = row.Tid(columns.tid);
  frame.span.end = std::max(row->mono(), frame.span.begin);
  trace_.frames.push_back(frame);
}

void AppLoader::Finish() {
  const bundle::Manifest& manifest = trace_.manifest;
  Nanos whole_since = manifest.begin;
  for (const bundle::Gap& gap : manifest.gaps) {
    if (gap.reason != bundle::kKernelGap) whole_since = std::max(whole_since, gap.end);
  }
  std::set<std::pair<uint32_t, Nanos>> exits;
  for (const Task& task : trace_.tasks) {
    if (task.event == TaskEvent::kExit && task.tid == task.pid) exits.emplace(task.pid, task.mono);
  }
  for (auto& [key, frame] : open_frames_) {
    // Its end may just have been lost, and then nothing shows that it was slow.
    if (frame.begun < whole_since) continue;
    const uint32_t pid = trace_.apps[frame.app].pid;
    const auto exit = exits.lower_bound({pid, frame.begun});
    const bool exited = exit != exits.end() && exit->first == pid;
    frame.ongoing = true;
    frame.span.end = std::max(exited ? exit->second : manifest.end, frame.span.begin);
    trace_.frames.push_back(frame);
  }
  std::stable_sort(trace_.frames.begin(), trace_.frames.end(),
                   [](const Frame& a, const Frame& b) { return a.span.end < b.span.end; });
  std::stable_sort(trace_.slices.begin(), trace_.slices.end(),
                   [](const Slice& a, const Slice& b) { return a.tid < b.tid; });
}

}  // namespace jankbox::analysis
