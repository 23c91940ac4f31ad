#include "backend/catalog/tables/settings.h"

#include "analysis/fleet/request.h"
#include "backend/api/json.h"
#include "backend/catalog/administration.h"
#include "backend/catalog/tables/health.h"
#include "backend/commands/commands.h"
#include "backend/commands/common.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

// An option that is given empty, as by an unset shell variable, must not come to mean the whole fleet.
Result<SettingsScope> ScopeOf(const config::Invocation& call, Catalog& catalog) {
  const auto times = [&](const char* option) {
    return call.Has(option) ? call.options.at(option).size() : 0;
  };
  if (times("label") + times("device") > 1)
    return FailUsage("give one --label or one --device, not both or several");
  SettingsScope scope;
  if (const auto label = call.Get("label")) scope.label = JB_TRY(ParseLabel(*label));
  if (const auto device = call.Get("device")) scope.device = JB_TRY(RequireDevice(catalog, *device)).id;
  return scope;
}

Status PrintVersion(const config::Invocation& call, Catalog& catalog, const SettingsScope& scope,
                    std::optional<int64_t> made) {
  const int64_t version = made ? *made : JB_TRY(LatestSettingsVersion(catalog));
  const bool reaches_none =
      !scope.label.empty() && JB_TRY(ListDevices(catalog, {.label = scope.label, .limit = 1})).empty();
  return PrintResult(
      call, JsonValue::Object({{"version", version}, {"scope", scope.Name()}, {"changed", made.has_value()}}),
      !made ? Format("Nothing changed for {}; the version is still {}.\n", scope.Name(), version)
            : Format(
                  "Version {}, for {}. {}\n", version, scope.Name(),
                  reaches_none ? "No device has that label yet." : "Devices get it at their next check-in."));
}

template <bool sets>
Status RunSettingsChange(const config::Invocation& call, const Installation& installation) {
  SettingChanges changes;
  for (const std::string_view operand : call.operands) {
    const size_t equals = sets ? operand.find('=') : operand.size();
    if (equals == std::string_view::npos)
      return FailUsage("{} has no value; write KEY=VALUE, as in trigger.jank=50ms", Quoted(operand));
    changes[Lowercase(Trim(operand.substr(0, equals)))] =
        sets ? std::optional(std::string(Trim(operand.substr(equals + 1)))) : std::nullopt;
  }
  Catalog& catalog = *installation.catalog;
  const SettingsScope scope = JB_TRY(ScopeOf(call, catalog));
  return PrintVersion(call, catalog, scope, JB_TRY(ChangeSettings(catalog, CommandActor(), scope, changes)));
}

Status RunSettingsCapture(const config::Invocation& call, const Installation& installation) {
  Catalog& catalog = *installation.catalog;
  const SettingsScope scope = JB_TRY(ScopeOf(call, catalog));
  return PrintVersion(call, catalog, scope,
                      JB_TRY(RequestCapture(catalog, CommandActor(), scope, call.Get("note").value_or(""))));
}

Result<std::vector<ScopedSetting>> SettingsToShow(Catalog& catalog, const SettingsScope& scope) {
  if (!scope.device.empty()) return SettingsFor(catalog, JB_TRY(RequireDevice(catalog, scope.device)));
  return scope.label.empty() ? ListSettings(catalog) : SettingsFor(catalog, {.labels = {scope.label}});
}

// Describes how far the latest version has rolled out. Returns a sentence, and adds the same facts to `json`.
Result<std::string> DescribeProgress(Catalog& catalog, const SettingsScope& scope, JsonValue::Members& json) {
  if (scope.device.empty()) {
    const Rollout rollout = JB_TRY(CountRollout(catalog));
    json.emplace_back("devices", JsonValue::Object({{"total", rollout.devices},
                                                    {"applied", rollout.applied},
                                                    {"refusing", rollout.refusing}}));
    return Format("Devices in the fleet: {}, of which {} applied all of it and {} refused a value.",
                  rollout.devices, rollout.applied, rollout.refusing);
  }
  const auto device = JB_TRY(FindHealth(catalog, scope.device));
  json.emplace_back("health", device ? DeviceHealthAsJson(*device) : JsonValue::Null());
  if (!device) return std::string("The device has never checked in.");
  const protocol::Health& health = device->health;
  return Format("At {} the device had applied {}{}.", fleet::FormatTimestamp(device->checked_in),
                health.settings_version,
                health.refusal.empty()
                    ? ""
                    : Format(", and refused from {}: {}", health.refused_version, Printable(health.refusal)));
}

Status RunSettingsShow(const config::Invocation& call, const Installation& installation) {
  Catalog& catalog = *installation.catalog;
  const SettingsScope scope = JB_TRY(ScopeOf(call, catalog));
  const int64_t version = JB_TRY(LatestSettingsVersion(catalog));
  const std::vector<ScopedSetting> settings = JB_TRY(SettingsToShow(catalog, scope));
  const auto as_json = [](const ScopedSetting& setting) {
    return JsonValue::Object({{"key", setting.key},
                              {"value", setting.value},
                              {"scope", setting.scope},
                              {"version", setting.version}});
  };
  const auto cells = [](const ScopedSetting& setting) -> std::vector<std::string> {
    return {setting.key, setting.value, setting.scope, std::to_string(setting.version)};
  };
  JsonValue::Members json = {{"version", version}, {"settings", JsonArrayOf(settings, as_json)}};
  const std::string progress = JB_TRY(DescribeProgress(catalog, scope, json));
  const std::string table = TableOf({{"key"}, {"value"}, {"set for"}, {"in version"}}, settings, cells,
                                    "Nothing is set, so devices follow their own files.");
  return PrintResult(call, JsonValue::Object(json),
                     Format("{}\nThe latest version is {}. {}\n", table, version, progress));
}

Status RunSettingsHistory(const config::Invocation& call, const Installation& installation) {
  Catalog& catalog = *installation.catalog;
  const std::string scope =
      call.Has("label") || call.Has("device") ? JB_TRY(ScopeOf(call, catalog)).Name() : "";
  const std::vector<SettingsVersion> versions = JB_TRY(ListSettingsVersions(catalog, scope, INT32_MAX));
  const auto as_json = [](const SettingsVersion& entry) {
    return JsonValue::Object({{"version", entry.version},
                              {"time", TimeJson(entry.actor.now)},
                              {"actor", entry.actor.name},
                              {"scope", entry.scope},
                              {"change", entry.change}});
  };
  const auto cells = [](const SettingsVersion& entry) -> std::vector<std::string> {
    return {std::to_string(entry.version), fleet::FormatTimestamp(entry.actor.now), entry.actor.name,
            entry.scope, entry.change};
  };
  return PrintResult(
      call, JsonValue::Object({{"versions", JsonArrayOf(versions, as_json)}}),
      TableOf({{"version"}, {"time"}, {"who"}, {"for"}, {"change"}}, versions, cells, "No changes."));
}

config::Command InScope(config::Command command, InstallationWork work) {
  command.options.insert(command.options.end(),
                         {{"label", "LABEL", "for the devices with this label, not the whole fleet"},
                          {"device", "DEVICE", "for one device, not the whole fleet"},
                          config::JsonOption()});
  return OnInstallation(std::move(command), std::move(work));
}

}  // namespace

config::Command SettingsCommand() {
  constexpr size_t kAny = config::Command::kAny;
  return {
      .name = "settings",
      .summary = "Set on devices: thresholds, windows, pool size, sampling, pausing, and capturing now.",
      .subcommands = {
          InScope({"set", "KEY=VALUE...", "Set keys, all in one new version.", 1, kAny},
                  RunSettingsChange<true>),
          InScope({"unset", "KEY...", "Leave keys to a wider scope, or to each device's files.", 1, kAny},
                  RunSettingsChange<false>),
          InScope({.name = "capture",
                   .summary = "Have each device upload what it holds, once, at its next check-in.",
                   .options = {{"note", "TEXT", "why; it goes into the bundles"}}},
                  RunSettingsCapture),
          InScope({.name = "show", .summary = "Show what is set, and how many devices have applied it."},
                  RunSettingsShow),
          InScope({.name = "history", .summary = "Show every version, newest first."}, RunSettingsHistory),
      }};
}

}  // namespace jankbox::backend
