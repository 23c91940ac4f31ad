#include "analysis/trace/app_loader.h"

#include <algorithm>
#include <set>

namespace jankbox::analysis {

using bundle::AppEvent;

uint32_t AppLoader::AppOf(const bundle::AppRow& row) {
  const uint32_t client = row.client.value_or(0);
  const auto [place, is_new] = app_of_client_.try_emplace(client, trace_.apps.size());
  if (is_new)
    trace_.apps.push_back(
        {client, TaskIdOf(row.pid), texts_.Intern(row.app), texts_.Intern(row.app_version)});
  return place->second;
}

void AppLoader::Add(const bundle::AppRow& row, Nanos mono) {
  const uint32_t app = AppOf(row);
  const uint32_t tid = TaskIdOf(row.tid);
  if (row.event == AppEvent::kSliceBegin) {
    std::vector<size_t>& open = open_slices_[{app, tid}];
    trace_.slices.push_back({.span = {mono, std::max(mono, trace_.manifest.end)},
                             .app = app,
                             .tid = tid,
                             .name = texts_.Intern(row.name),
                             .depth = static_cast<uint32_t>(open.size())});
    open.push_back(trace_.slices.size() - 1);
  } else if (row.event == AppEvent::kSliceEnd) {
    std::vector<size_t>& open = open_slices_[{app, tid}];
    if (open.empty()) return;
    trace_.slices[open.back()].span.end = mono;
    open.pop_back();
  } else if (row.event == AppEvent::kCounter || row.event == AppEvent::kInstant) {
    std::vector<Mark>& marks = row.event == AppEvent::kCounter ? trace_.counters : trace_.instants;
    marks.push_back({mono, row.value.value_or(0), app, tid, texts_.Intern(row.name)});
  } else if (row.event == AppEvent::kFrameBegin || row.event == AppEvent::kFrameEnd ||
             row.event == AppEvent::kFrameCancel) {
    AddFrameEvent(row, app, mono);
  }
}

void AppLoader::AddFrameEvent(const bundle::AppRow& row, uint32_t app, Nanos mono) {
  const Nanos start = row.intended_start_mono_ns.value_or(mono);
  Frame frame{.span = {start, start},
              .begun = row.event == AppEvent::kFrameBegin ? mono : start,
              .budget = row.budget_ns,
              .frame = row.frame.value_or(0),
              .app = app,
              .tid = TaskIdOf(row.tid)};
  if (row.event == AppEvent::kFrameBegin) {
    open_frames_[{app, frame.frame}] = frame;
    return;
  }
  const auto open = open_frames_.extract({app, frame.frame});
  if (row.event == AppEvent::kFrameCancel) return;
  if (open) frame = open.mapped();
  frame.end_tid = TaskIdOf(row.tid);
  frame.span.end = std::max(mono, frame.span.begin);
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
    if (task.event == events::TaskEvent::kExit && task.tid == task.pid) exits.emplace(task.pid, task.mono);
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
