#include "analysis/request_scan.h"

namespace jankbox::analysis {

Status RequestScan::Read(bundle::Table& table) {
  if (table.stream() == bundle::kDsStream.name) return ReadRequests(table, /*in_flight=*/false);
  if (table.stream() == bundle::kDsPendingStream.name) return ReadRequests(table, /*in_flight=*/true);
  if (table.stream() == bundle::kDsErrorStream.name) return ReadErrors(table);
  return {};
}

Status RequestScan::ReadRequests(bundle::Table& table, bool in_flight) {
  const bundle::Column operation = table.Find("operation");
  const bundle::Column device = table.Find("device");
  const bundle::Column sector = table.Find("sector");
  const bundle::Column size = table.Find("size");
  const bundle::Column pid = table.Find("pid");
  const bundle::Column tid = table.Find("tid");
  const bundle::Column command = table.Find("command");
  const bundle::Column request_id = table.Find("request_id");
  const bundle::Column latency = table.Find("latency_ms");
  const bundle::Column queue_latency = table.Find("queue_latency_ms");
  while (JB_TRY(table.Next())) {
    ++(in_flight ? overview_.in_flight : overview_.completed);
    const std::optional<Nanos> duration = table.TimeFromMilliseconds(latency);
    if (!duration || !slowest_.Wants(*duration)) continue;
    slowest_.Offer({.operation = std::string(table.Text(operation)),
                    .device = std::string(table.Text(device)),
                    .sector = table.Number<uint64_t>(sector),
                    .size_bytes = table.Number<uint64_t>(size),
                    .pid = table.Number<uint32_t>(pid).value_or(0),
                    .tid = table.Number<uint32_t>(tid).value_or(0),
                    .command = std::string(table.Text(command)),
                    .request_id = table.Number<uint64_t>(request_id).value_or(0),
                    .start = table.mono() - *duration,
                    .duration = *duration,
                    .queue_latency = table.TimeFromMilliseconds(queue_latency),
                    .in_flight = in_flight});
  }
  return {};
}

Status RequestScan::ReadErrors(bundle::Table& table) {
  const bundle::Column request_id = table.Find("request_id");
  const bundle::Column error = table.Find("errno");
  while (JB_TRY(table.Next())) {
    ++overview_.failed;
    if (const auto id = table.Number<uint64_t>(request_id))
      errors_[*id] = table.Number<uint16_t>(error).value_or(0);
  }
  return {};
}

RequestOverview RequestScan::Finish(const bundle::Manifest& manifest) && {
  overview_.slowest = std::move(slowest_).Take();
  for (SlowRequest& request : overview_.slowest) {
    const auto name = manifest.device_names.find(request.device);
    if (name != manifest.device_names.end()) request.device_name = name->second;
    const auto error = errors_.find(request.request_id);
    if (error != errors_.end()) request.error = error->second;
  }
  return std::move(overview_);
}

}  // namespace jankbox::analysis
