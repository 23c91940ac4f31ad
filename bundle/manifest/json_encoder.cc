// Writes a bundle's JSON files: the manifest and system_spec/.
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/version.h"
#include "bundle/manifest/manifest.h"
#include "bundle/streams/wall_time.h"

namespace jankbox::bundle {
namespace {

using nlohmann::json;

std::string Dump(const json& value) {
  return value.dump(1, ' ', false, json::error_handler_t::replace) + "\n";
}

template <class T>
json NullIfUnset(const T& value) {
  return value == T() ? json() : json(value);
}

// Formats a time as ISO 8601, with an explicit UTC offset.
std::string SessionTime(Nanos wall) {
  std::string text = FormatWallTime(wall);
  text[text.find(' ')] = 'T';
  return text + "+00:00";
}

json EncodeStream(const StreamSchema& schema) {
  json columns = json::array();
  for (const ColumnSchema& column : schema.columns) {
    columns.push_back({{"name", column.name},
                       {"type", ManifestTypeOf(column.type)},
                       {"unit", column.unit},
                       {"description", column.description}});
  }
  const bool has_wall_clock = schema.columns.front().type == CellType::kRowTime;
  return {{"subdir", schema.name},
          {"filename_prefix", schema.name},
          {"description", schema.description},
          {"wall_clock", has_wall_clock ? json("CLOCK_REALTIME, in UTC") : json()},
          {"columns", std::move(columns)}};
}

json EncodeTrigger(const Trigger& trigger) {
  return {{"kind", trigger.kind.name()},
          {"mono_ns", trigger.at},
          {"start_mono_ns", trigger.start},
          {"end_mono_ns", trigger.end},
          {"ongoing", trigger.ongoing},
          {"app", NullIfUnset(trigger.app)},
          {"app_version", NullIfUnset(trigger.app_version)},
          {"client", NullIfUnset(trigger.client)},
          {"pid", NullIfUnset(trigger.pid)},
          {"tid", NullIfUnset(trigger.tid)},
          {"frame", NullIfUnset(trigger.frame)},
          {"budget_ns", NullIfUnset(trigger.budget)},
          {"device", NullIfUnset(trigger.device)},
          {"device_name", NullIfUnset(trigger.device_name)},
          {"note", NullIfUnset(trigger.note)},
          {"signal", NullIfUnset(trigger.signal)}};
}

json EncodeWindow(const Manifest& manifest) {
  json gaps = json::array();
  for (const Gap& gap : manifest.gaps) {
    gaps.push_back({{"begin_mono_ns", gap.begin}, {"end_mono_ns", gap.end}, {"reason", gap.reason}});
  }
  return {{"begin_mono_ns", manifest.begin},
          {"end_mono_ns", manifest.end},
          {"complete_since_mono_ns", manifest.complete_since},
          {"gaps", std::move(gaps)},
          {"thinned_threads", manifest.thinned_threads}};
}

json EncodeTotals(const events::Totals& totals) {
  json apps = json::object();
  for (const auto& [name, app] : totals.apps) {
    apps[name] = {{"frames", app.frames}, {"suppressed", app.suppressed}};
  }
  return {{"recorded_seconds", totals.recorded / kSecond},
          {"frames", totals.frames},
          {"captures", totals.captures},
          {"suppressed", totals.suppressed},
          {"apps", std::move(apps)}};
}

json EncodeReplay(const ReplayContents& replay) {
  if (replay.log_bytes > 0)
    return {{"log", kReplayLogName}, {"log_bytes", replay.log_bytes}, {"pid", replay.pid}};
  return replay.trace_only.empty() ? json() : json{{"log", nullptr}, {"trace_only", replay.trace_only}};
}

json EncodeOwnKeys(const Manifest& manifest) {
  json triggers = json::array();
  for (const Trigger& trigger : manifest.triggers) triggers.push_back(EncodeTrigger(trigger));
  json thresholds = json::object();
  for (const auto& [kind, threshold] : manifest.thresholds) {
    thresholds[kind] = threshold ? json(*threshold) : json();
  }
  const json privacy = {{"anonymized", manifest.anonymized},
                        {"key_id", NullIfUnset(manifest.key_id)},
                        {"fleet_key", manifest.fleet_key}};
  return {{"format", kFormatVersion},
          {"version", Version()},
          {"id", manifest.id},
          {"build", NullIfUnset(manifest.build)},
          {"model", NullIfUnset(manifest.model)},
          {"boot_id", NullIfUnset(manifest.boot_id)},
          {"agent_pid", NullIfUnset(manifest.agent_pid)},
          {"devices", manifest.device_names},
          {"triggers", std::move(triggers)},
          {"thresholds_ns", std::move(thresholds)},
          {"window", EncodeWindow(manifest)},
          {"lost", manifest.lost},
          {"missing", manifest.missing},
          {"privacy", privacy},
          {"replay", EncodeReplay(manifest.replay)},
          {"totals", EncodeTotals(manifest.totals)}};
}

double RoundedGibibytes(uint64_t bytes) { return std::round(static_cast<double>(bytes) / kGiB * 100) / 100; }

json EncodeDisks(const events::SystemSpec& spec) {
  json partitions = json::array();
  for (const events::Partition& partition : spec.partitions) {
    partitions.push_back({{"device", partition.device},
                          {"mountpoint", partition.mount_point},
                          {"fstype", partition.filesystem},
                          {"total_bytes", partition.total_bytes},
                          {"free_bytes", partition.free_bytes}});
  }
  json devices = json::array();
  for (const events::BlockDevice& device : spec.block_devices) {
    devices.push_back({{"name", device.name},
                       {"device", DeviceText(device.number)},
                       {"size_bytes", device.size_bytes},
                       {"rotational", device.rotational}});
  }
  return {{"partitions", std::move(partitions)}, {"block_devices", std::move(devices)}};
}

}  // namespace

std::string EncodeManifest(const Manifest& manifest, std::span<const StreamSchema* const> schemas) {
  json root = {{"schema_version", kIoTracerSchemaVersion},
               {"machine_id", manifest.machine_id},
               {"session_start", SessionTime(manifest.begin + manifest.mono_to_real_offset)},
               {"session_end", SessionTime(manifest.end + manifest.mono_to_real_offset)},
               {"platform", manifest.platform},
               {"collector", manifest.collector},
               {"events_enabled", manifest.events_enabled},
               {"jankbox", EncodeOwnKeys(manifest)}};
  if (const auto& panic = manifest.panic)
    root["jankbox"]["panic"] = {{"kind", panic->kind.name()}, {"functions", panic->functions}};
  root["clock"]["mono_to_real_offset_ns"] = manifest.mono_to_real_offset;
  root["streams"] = root["rows_written"] = root["files_written"] = json::object();
  for (const StreamSchema* schema : schemas)
    root["streams"][std::string(schema->name)] = EncodeStream(*schema);
  for (const auto& [name, contents] : manifest.streams) {
    root["rows_written"][name] = contents.rows;
    root["files_written"][name] = contents.files;
  }
  return Dump(root);
}

std::map<std::string, std::string> EncodeSpecFiles(const events::SystemSpec& spec) {
  const json cpu = {{"brand", NullIfUnset(spec.cpu_brand)},
                    {"soc_manufacturer", NullIfUnset(spec.android.soc_manufacturer)},
                    {"soc_model", NullIfUnset(spec.android.soc_model)},
                    {"cores_logical", NullIfUnset(spec.logical_cores)},
                    {"abi", NullIfUnset(spec.android.abi.empty() ? spec.machine : spec.android.abi)}};
  const json memory = {{"total_bytes", spec.memory_total_bytes},
                       {"available_bytes", spec.memory_available_bytes},
                       {"total_gb", RoundedGibibytes(spec.memory_total_bytes)},
                       {"available_gb", RoundedGibibytes(spec.memory_available_bytes)},
                       {"swap_total_bytes", spec.swap_total_bytes},
                       {"swap_free_bytes", spec.swap_free_bytes}};
  const json os = {{"system", NullIfUnset(spec.system)},
                   {"kernel_release", NullIfUnset(spec.kernel_release)},
                   {"kernel_version", NullIfUnset(spec.kernel_version)},
                   {"machine", NullIfUnset(spec.machine)},
                   {"android_release", NullIfUnset(spec.android.release)},
                   {"android_sdk", NullIfUnset(spec.android.sdk)},
                   {"build_fingerprint", NullIfUnset(spec.os_build)},
                   {"manufacturer", NullIfUnset(spec.manufacturer)},
                   {"model", NullIfUnset(spec.model)},
                   {"device", NullIfUnset(spec.android.device)}};
  return {{"system_spec/cpu_info.json", Dump(cpu)},
          {"system_spec/memory_info.json", Dump(memory)},
          {"system_spec/disk_info.json", Dump(EncodeDisks(spec))},
          {"system_spec/os_info.json", Dump(os)}};
}

std::string DeviceText(uint32_t device) {
  return Format("{}:{}", events::DeviceMajor(device), events::DeviceMinor(device));
}

}  // namespace jankbox::bundle
