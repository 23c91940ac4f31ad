#include "analysis/fleet/unlisted_glitches.h"

#include <map>
#include <set>

#include "base/text.h"

namespace jankbox::fleet {
namespace {

void AddUnlistedFrames(const analysis::Trace& trace, std::vector<bundle::Trigger>& triggers) {
  std::set<std::pair<uint32_t, uint64_t>> listed;
  for (const bundle::Trigger& trigger : triggers) listed.emplace(trigger.client, trigger.frame);
  for (const analysis::Frame& frame : trace.frames) {
    const analysis::App& app = trace.apps[frame.app];
    if (!frame.budget || frame.span.length() <= *frame.budget || listed.contains({app.client, frame.frame}))
      continue;
    triggers.push_back({.kind = events::GlitchKind::kJank,
                        .at = frame.span.end,
                        .start = frame.span.begin,
                        .end = frame.span.end,
                        .ongoing = frame.ongoing,
                        .app = ValidUtf8(trace.RecordedText(app.name)),
                        .client = app.client,
                        .pid = app.pid,
                        .tid = frame.tid,
                        .frame = frame.frame,
                        .budget = *frame.budget});
  }
}

// Slow requests that overlap on a disk are one glitch, as in the import, and the slowest stands for them.
void AddUnlistedRequests(const analysis::Trace& trace, Nanos slow, std::vector<bundle::Trigger>& triggers) {
  std::set<std::pair<std::string, Nanos>> listed;
  for (const bundle::Trigger& trigger : triggers) listed.emplace(trigger.device, trigger.end);
  std::vector<const analysis::Request*> slowest;
  std::map<uint32_t, std::pair<Nanos, size_t>> last_stalls;  // By disk: its end, and its place in `slowest`.
  for (const analysis::Request& request : trace.requests) {
    if (request.in_flight || request.span.length() < slow) continue;
    const auto [place, is_first] = last_stalls.try_emplace(request.device);
    auto& [end, index] = place->second;
    if (is_first || request.span.begin >= end) {
      index = slowest.size();
      slowest.push_back(&request);
    } else if (request.span.length() > slowest[index]->span.length()) {
      slowest[index] = &request;
    }
    end = request.span.end;
  }
  for (const analysis::Request* request : slowest) {
    const std::string& disk = trace.devices[request->device].number;
    if (listed.contains({disk, request->span.end})) continue;
    triggers.push_back({.kind = events::GlitchKind::kSlowIo,
                        .at = request->span.end,
                        .start = std::max<Nanos>(request->span.begin, 0),
                        .end = request->span.end,
                        .pid = request->pid,
                        .tid = request->tid,
                        .device = disk});
  }
}

}  // namespace

void AddUnlistedGlitches(analysis::Trace& trace) {
  bundle::Manifest& manifest = trace.manifest;
  if (!manifest.totals.suppressed.contains("import_limit")) return;
  AddUnlistedFrames(trace, manifest.triggers);
  if (const auto slow = manifest.thresholds.find("slow_io");
      slow != manifest.thresholds.end() && slow->second)
    AddUnlistedRequests(trace, *slow->second, manifest.triggers);
}

}  // namespace jankbox::fleet
