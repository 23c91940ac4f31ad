#include <algorithm>

#include "backend/api/administration.h"
#include "backend/api/answers.h"
#include "backend/api/routes.h"
#include "backend/catalog/tables/settings.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

constexpr std::string_view kDevicesWithHealth =
    "devices AS d JOIN tokens AS t ON t.id = d.id LEFT JOIN device_health AS h ON h.device = d.id";

struct DeviceState {
  std::string name;
  std::string condition;
};

std::vector<DeviceState> DeviceStates(int64_t settings_version, Nanos now) {
  const auto in_use = [](const std::string& condition) { return "t.revoked_ns IS NULL AND " + condition; };
  return {{"all", "1 = 1"},
          {"cloned", in_use("h.cloned_ns IS NOT NULL")},
          {"refusing", in_use("h.refusal <> ''")},
          {"behind", in_use(Format("h.settings_version < {}", settings_version))},
          {"silent", in_use(Format("COALESCE(h.checked_in_ns, d.enrolled_ns) < {}", now - kDay))},
          {"own_key", in_use("h.own_key = 1")},
          {"revoked", "t.revoked_ns IS NOT NULL"}};
}

struct DeviceChoice {
  std::string condition = "1 = 1";
  SqlValues values;
};

DeviceChoice ChooseDevices(const Call& call) {
  DeviceChoice choice;
  const auto require = [&](const char* condition, const std::string& value) {
    if (value.empty()) return;
    choice.condition += Format(" AND {}", condition);
    choice.values.emplace_back(value);
  };
  require("h.build = ?", call.Query("build"));
  require("h.model = ?", call.Query("model"));
  require("d.id = ?", Lowercase(Trim(call.Query("device"))));
  require("d.id IN (SELECT device FROM device_labels WHERE label = ?)", Lowercase(Trim(call.Query("label"))));
  return choice;
}

// How many of the chosen devices are in each state.
Result<std::vector<int64_t>> CountStates(Catalog& catalog, const DeviceChoice& choice,
                                         const std::vector<DeviceState>& states) {
  std::vector<std::string> columns;
  columns.reserve(states.size());
  for (const DeviceState& state : states)
    columns.push_back(Format("COUNT(CASE WHEN {} THEN 1 END)", state.condition));
  std::vector<int64_t> counts;
  JB_TRY(catalog.ForEach(
      Format("SELECT {} FROM {} WHERE {}", Join(columns, ", "), kDevicesWithHealth, choice.condition),
      choice.values, [&](const SqlRow& row) {
        while (counts.size() < states.size()) counts.push_back(row.Int(static_cast<int>(counts.size())));
      }));
  return counts;
}

Result<std::vector<JsonValue>> DescribeDevices(Catalog& catalog, const DeviceChoice& choice,
                                               const DeviceState& state, fleet::Page page) {
  const std::vector<std::string> ids = JB_TRY(
      catalog.Select(Format("SELECT d.id FROM {} WHERE {} AND {} ORDER BY d.id LIMIT {} OFFSET {}",
                            kDevicesWithHealth, choice.condition, state.condition, page.limit, page.offset),
                     choice.values, [](const SqlRow& row) { return row.Text(0); }));
  std::vector<JsonValue> devices;
  devices.reserve(ids.size());
  for (const std::string& id : ids) {
    const Device device = JB_TRY(RequireDevice(catalog, id));
    devices.push_back(JB_TRY(DeviceJson(catalog, device)));
  }
  return devices;
}

Result<JsonValue> FleetHealth(const Call& call) {
  Catalog& catalog = call.services.catalog;
  const fleet::Page page = JB_TRY(fleet::ParsePage(ParametersOf(call)));
  const int64_t settings_version = JB_TRY(LatestSettingsVersion(catalog));
  const std::vector<DeviceState> states = DeviceStates(settings_version, call.services.wall_now());
  const DeviceChoice choice = ChooseDevices(call);
  const std::vector<int64_t> counts = JB_TRY(CountStates(catalog, choice, states));
  JsonValue::Members by_state;
  std::vector<std::string> names;
  for (size_t i = 0; i < states.size(); ++i) {
    by_state.emplace_back(states[i].name, counts[i]);
    names.push_back(states[i].name);
  }
  const std::string wanted = call.Query("state").empty() ? "all" : call.Query("state");
  const size_t chosen = std::find(names.begin(), names.end(), wanted) - names.begin();
  if (chosen == names.size())
    return FailUsage("there is no state {}; give one of {}", Quoted(wanted), Join(names, ", "));
  const std::vector<JsonValue> devices = JB_TRY(DescribeDevices(catalog, choice, states[chosen], page));
  return JsonValue::Object({{"devices", JsonValue::Array(devices)},
                            {"total", counts[chosen]},
                            {"offset", page.offset},
                            {"limit", page.limit},
                            {"states", JsonValue::Object(by_state)},
                            {"settings_version", settings_version}});
}

Result<Answer> GetFleetHealth(const Call& call) {
  Response response;
  JB_TRY(call.services.catalog.Snapshot([&]() -> Status {
    response = JsonResponse(200, JB_TRY(FleetHealth(call)));
    return {};
  }));
  return response;
}

}  // namespace

Routes HealthRoutes() { return {{"GET", "/api/v1/health", Role::kViewer, GetFleetHealth}}; }

}  // namespace jankbox::backend
