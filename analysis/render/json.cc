#include "analysis/render/json.h"

#include <nlohmann/json.hpp>

#include "bundle/wall_time.h"

namespace jankbox::render {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVerdictFormat = 1;

template <class T>
Json OrNull(const T& value) {
  return value == T() ? Json() : Json(value);
}

template <class T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

// To the microsecond.
Json MillisecondsJson(std::optional<Nanos> duration) {
  if (!duration) return nullptr;
  const Nanos microseconds = (*duration + kMicrosecond / 2) / kMicrosecond;
  return static_cast<double>(microseconds) / 1000;
}

template <class Item>
Json ListJson(const std::vector<Item>& items, Json (*encode)(const Item&)) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(encode(item));
  return list;
}

Json GlitchJson(const bundle::Trigger& trigger) {
  return {{"kind", trigger.kind},
          {"app", OrNull(trigger.app)},
          {"app_version", OrNull(trigger.app_version)},
          {"pid", OrNull(trigger.pid)},
          {"tid", OrNull(trigger.tid)},
          {"start_mono_ns", trigger.start},
          {"duration_ms", MillisecondsJson(trigger.end - trigger.start)},
          {"ongoing", trigger.ongoing},
          {"trigger_mono_ns", trigger.at},
          {"frame", OrNull(trigger.frame)},
          {"budget_ms", trigger.budget != 0 ? MillisecondsJson(trigger.budget) : Json()},
          {"device", OrNull(trigger.device)},
          {"device_name", OrNull(trigger.device_name)},
          {"note", OrNull(trigger.note)}};
}

Json GapJson(const bundle::Gap& gap) {
  return {{"begin_mono_ns", gap.begin}, {"end_mono_ns", gap.end}, {"reason", gap.reason}};
}

Json WindowJson(const analysis::Overview& overview) {
  const bundle::Manifest& manifest = overview.manifest;
  return {{"begin_utc", bundle::FormatWallTime(manifest.begin + manifest.mono_to_real_offset)},
          {"begin_mono_ns", manifest.begin},
          {"end_mono_ns", manifest.end},
          {"duration_ms", MillisecondsJson(manifest.end - manifest.begin)},
          {"complete_since_mono_ns", manifest.complete_since},
          {"gaps", ListJson(manifest.gaps, GapJson)},
          {"lost", manifest.lost},
          {"missing", manifest.missing},
          {"frames", overview.frames.count},
          {"late_frames", overview.frames.late},
          {"requests", overview.requests.completed},
          {"failed_requests", overview.requests.failed},
          {"requests_in_flight", overview.requests.in_flight}};
}

Json SliceJson(const analysis::SliceTime& slice) {
  return {{"name", OrNull(slice.name)}, {"duration_ms", MillisecondsJson(slice.duration)}};
}

Json FrameJson(const analysis::SlowFrame& frame) {
  return {{"app", OrNull(frame.app)},
          {"app_version", OrNull(frame.app_version)},
          {"pid", OrNull(frame.pid)},
          {"tid", OrNull(frame.tid)},
          {"frame", frame.frame},
          {"start_mono_ns", frame.start},
          {"duration_ms", MillisecondsJson(frame.duration)},
          {"budget_ms", MillisecondsJson(frame.budget)},
          {"late_ms", MillisecondsJson(frame.Lateness())},
          {"ongoing", frame.ongoing},
          {"longest_slice", frame.longest_slice ? SliceJson(*frame.longest_slice) : Json()}};
}

Json RequestJson(const analysis::SlowRequest& request) {
  return {{"operation", OrNull(request.operation)},
          {"device", OrNull(request.device)},
          {"device_name", OrNull(request.device_name)},
          {"sector", OrNull(request.sector)},
          {"size_bytes", OrNull(request.size_bytes)},
          {"pid", OrNull(request.pid)},
          {"tid", OrNull(request.tid)},
          {"command", OrNull(request.command)},
          {"request_id", OrNull(request.request_id)},
          {"start_mono_ns", request.start},
          {"latency_ms", MillisecondsJson(request.duration)},
          {"queue_latency_ms", MillisecondsJson(request.queue_latency)},
          {"in_flight", request.in_flight},
          {"errno", OrNull(request.error)}};
}

}  // namespace

std::string OverviewJson(const analysis::Overview& overview) {
  const bundle::Manifest& manifest = overview.manifest;
  const Json root = {{"format", kVerdictFormat},
                     {"id", manifest.id},
                     {"build", OrNull(manifest.build)},
                     {"model", OrNull(manifest.model)},
                     {"anonymized", manifest.anonymized},
                     {"glitches", ListJson(manifest.triggers, GlitchJson)},
                     {"window", WindowJson(overview)},
                     {"slowest_frames", ListJson(overview.frames.slowest, FrameJson)},
                     {"slowest_requests", ListJson(overview.requests.slowest, RequestJson)}};
  return root.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace jankbox::render
