#include "analysis/fleet/request.h"
#include "backend/api/json.h"
#include "backend/catalog/administration.h"
#include "backend/catalog/tables/health.h"
#include "backend/commands/commands.h"
#include "backend/commands/common.h"
#include "backend/retention/removal.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

Result<std::vector<std::string>> DeviceCells(Catalog& catalog, const Device& device) {
  const std::optional<DeviceHealth> last = JB_TRY(FindHealth(catalog, device.id));
  return std::vector<std::string>{device.id,
                                  device.revoked ? "revoked" : "active",
                                  last ? fleet::FormatTimestamp(last->checked_in) : "never",
                                  last ? last->health.model : "",
                                  last ? last->health.build : "",
                                  last ? std::to_string(last->health.settings_version) : "",
                                  Join(device.labels, " "),
                                  last ? Join(ConcernsOf(*last), "; ") : ""};
}

Status PrintDevices(const config::Invocation& call, Catalog& catalog, const std::vector<Device>& devices) {
  if (call.Has("json")) return config::Print(JB_TRY(DevicesJson(catalog, devices)).Line());
  std::vector<std::vector<std::string>> rows;
  rows.reserve(devices.size());
  for (const Device& device : devices) rows.push_back(JB_TRY(DeviceCells(catalog, device)));
  return config::Print(TableOf({{"device"},
                                {"state"},
                                {"checked in"},
                                {"model"},
                                {"build"},
                                {"settings", true},
                                {"labels"},
                                {"concerns"}},
                               rows, std::identity(), "No devices."));
}

Status RunDevicesList(const config::Invocation& call, const Installation& installation) {
  DeviceFilter filter{.limit = INT32_MAX};
  // After a leak, a mistyped id must not read as "nobody used that token".
  if (const auto token = call.Get("enrolled-by"))
    filter.enrolled_by = JB_TRY(RequireToken(*installation.catalog, *token)).id;
  if (const auto label = call.Get("label")) filter.label = JB_TRY(ParseLabel(*label));
  return PrintDevices(call, *installation.catalog, JB_TRY(ListDevices(*installation.catalog, filter)));
}

template <bool present>
Status RunDevicesLabel(const config::Invocation& call, const Installation& installation) {
  const std::vector<std::string> labels(call.operands.begin() + 1, call.operands.end());
  const Device device =
      JB_TRY(SetLabels(*installation.catalog, CommandActor(), call.operands[0], labels, present));
  return PrintDevices(call, *installation.catalog, {device});
}

template <bool revoked>
Status RunDevicesRevoke(const config::Invocation& call, const Installation& installation) {
  Catalog& catalog = *installation.catalog;
  const Actor actor = CommandActor();
  std::vector<Device> devices;
  JB_TRY(catalog.Transact([&]() -> Status {
    devices.clear();
    for (const std::string& id : call.operands)
      devices.push_back(JB_TRY(SetRevoked(catalog, actor, id, revoked)));
    return {};
  }));
  return PrintDevices(call, *installation.catalog, devices);
}

Status RunDevicesDelete(const config::Invocation& call, const Installation& installation) {
  const std::string& id = call.operands[0];
  const bool revoked = JB_TRY(RequireDevice(*installation.catalog, id)).revoked.has_value();
  const Volume erased =
      JB_TRY(DeleteDevice({*installation.catalog, *installation.store}, CommandActor(), id));
  return PrintResult(
      call, JsonValue::Object({{"device", id}, {"bundles", erased.count}, {"size_bytes", erased.bytes}}),
      Format("Deleted the device {} and its bundles: {}, {}.{}\n", id, erased.count, FormatSize(erased.bytes),
             revoked ? "" : " It was not revoked, so it can enrol again as a new device."));
}

config::Command OnDevices(const char* name, const char* operands, size_t least, size_t most,
                          const char* summary, InstallationWork work) {
  return OnInstallation({.name = name,
                         .operands = operands,
                         .summary = summary,
                         .least_operands = least,
                         .most_operands = most,
                         .options = {config::JsonOption()}},
                        std::move(work));
}

}  // namespace

config::Command DevicesCommand() {
  constexpr size_t kAny = config::Command::kAny;
  return {
      .name = "devices",
      .summary = "List, label, revoke and delete devices.",
      .subcommands = {
          OnInstallation({.name = "list",
                          .summary = "List the enrolled devices, each with its last check-in.",
                          .options = {{"label", "LABEL", "only those with this label"},
                                      {"enrolled-by", "TOKEN", "only those that enrolled with this token id"},
                                      config::JsonOption()}},
                         RunDevicesList),
          OnDevices("label", "DEVICE LABEL...", 2, kAny, "Give a device labels, which settings can target.",
                    RunDevicesLabel<true>),
          OnDevices("unlabel", "DEVICE LABEL...", 2, kAny, "Take labels from a device.",
                    RunDevicesLabel<false>),
          OnDevices("revoke", "DEVICE...", 1, kAny, "Refuse these devices from now on. Their bundles stay.",
                    RunDevicesRevoke<true>),
          OnDevices("reinstate", "DEVICE...", 1, kAny, "Accept revoked devices again.",
                    RunDevicesRevoke<false>),
          OnDevices("delete", "DEVICE", 1, 1, "Erase a device and all that it sent. This cannot be undone.",
                    RunDevicesDelete),
      }};
}

}  // namespace jankbox::backend
