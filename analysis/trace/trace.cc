#include "analysis/trace/trace.h"

#include <algorithm>

#include "analysis/diagnosis/libc_calls.h"
#include "analysis/trace/app_loader.h"
#include "analysis/trace/system_loader.h"
#include "analysis/trace/timeline.h"
#include "bundle/read/reader.h"

namespace jankbox::analysis {
namespace {

void ApplyNames(const Names& names, Trace& trace) {
  if (names.empty()) return;
  trace.recorded_texts = trace.texts;
  const auto unmask = [&](std::string& text) { text = Unmasked(text, names); };
  for (std::string& text : trace.texts) unmask(text);
  for (Device& device : trace.devices) unmask(device.name);
  for (auto& [number, name] : trace.manifest.device_names) unmask(name);
  for (bundle::Trigger& trigger : trace.manifest.triggers) unmask(trigger.device_name);
}

}  // namespace

std::span<const StateInterval> Thread::From(Nanos mono) const {
  const auto over = [&](const StateInterval& interval) { return interval.span.end <= mono; };
  return {std::partition_point(states.begin(), states.end(), over), states.end()};
}

Task Trace::TaskAt(uint32_t tid, Nanos mono) const {
  const auto later = std::partition_point(tasks.begin(), tasks.end(), [&](const Task& task) {
    return task.tid != tid ? task.tid < tid : task.mono <= mono;
  });
  if (later != tasks.begin() && later[-1].tid == tid) return later[-1];
  return later != tasks.end() && later->tid == tid ? *later : Task{.tid = tid};
}

const Thread* Trace::FindThread(uint32_t tid) const {
  const auto found = std::partition_point(threads.begin(), threads.end(),
                                          [&](const Thread& thread) { return thread.tid < tid; });
  return found != threads.end() && found->tid == tid ? &*found : nullptr;
}

Result<Trace> ReadTrace(bundle::ByteSource source, const Names& names) {
  bundle::Reader reader = JB_TRY(bundle::Reader::Open(std::move(source)));
  Trace trace{.manifest = reader.manifest()};
  RowSource rows(trace.texts);
  AppLoader apps(trace);
  SystemLoader system(trace);
  while (bundle::Table* table = JB_TRY(reader.NextTable())) {
    rows.Open(*table);
    if (table->stream() == bundle::kReplayStream.name) {
      JB_TRY(ReadCalls(rows, trace));
    } else {
      JB_TRY(table->stream() == bundle::kAppStream.name ? apps.Read(rows) : system.Read(rows));
    }
  }
  system.Finish();
  apps.Finish();
  SortCalls(trace);
  BuildTimelines(trace);
  ApplyNames(names, trace);
  return trace;
}

Result<Trace> LoadTrace(const std::string& path, const Names& names) {
  return bundle::ConsumeFile(path,
                             [&](bundle::ByteSource source) { return ReadTrace(std::move(source), names); });
}

}  // namespace jankbox::analysis
