#include "backend/api/json.h"
#include "backend/api/routes.h"
#include "backend/catalog/administration.h"

namespace jankbox::backend {
namespace {

Result<size_t> PageSize(const Call& call) {
  return static_cast<size_t>(JB_TRY(call.QueryNumber("limit", 100, 1000)));
}

Result<Answer> DeviceAnswer(const Call& call, const Result<Device>& device) {
  if (device) return JsonResponse(200, JB_TRY(DeviceJson(call.services.catalog, *device)));
  if (device.error().system_code == kUnknownId) return ErrorResponse(404, device.error().message);
  return device.error();
}

Result<Answer> GetDevices(const Call& call) {
  DeviceFilter filter{.enrolled_by = call.Query("enrolled_by"), .after = call.Query("after")};
  filter.limit = JB_TRY(PageSize(call));
  if (!call.Query("label").empty()) filter.label = JB_TRY(ParseLabel(call.Query("label")));
  const std::vector<Device> devices = JB_TRY(ListDevices(call.services.catalog, filter));
  return JsonResponse(200, JB_TRY(DevicesJson(call.services.catalog, devices)));
}

Result<Answer> GetDevice(const Call& call) {
  return DeviceAnswer(call, RequireDevice(call.services.catalog, call.path.at("device")));
}

template <bool present>
Result<Answer> ChangeLabel(const Call& call) {
  return DeviceAnswer(call, SetLabels(call.services.catalog, call.actor(), call.path.at("device"),
                                      {call.path.at("label")}, present));
}

template <bool revoked>
Result<Answer> ChangeRevocation(const Call& call) {
  return DeviceAnswer(call, SetRevoked(call.services.catalog, call.actor(), call.path.at("device"), revoked));
}

Result<Answer> GetAudit(const Call& call) {
  const int64_t before = JB_TRY(call.QueryNumber("before", 0));
  const size_t limit = JB_TRY(PageSize(call));
  const std::vector<AuditEntry> entries = JB_TRY(ListActions(call.services.catalog, before, limit));
  return JsonResponse(200, JsonValue::Object({{"entries", JsonArrayOf(entries, AuditJson)}}));
}

}  // namespace

Routes OperatorRoutes() {
  return {
      {"GET", "/api/v1/devices", Role::kViewer, GetDevices, 0, {"label", "enrolled_by", "after", "limit"}},
      {"GET", "/api/v1/devices/{device}", Role::kViewer, GetDevice},
      {"PUT", "/api/v1/devices/{device}/labels/{label}", Role::kAdmin, ChangeLabel<true>},
      {"DELETE", "/api/v1/devices/{device}/labels/{label}", Role::kAdmin, ChangeLabel<false>},
      {"POST", "/api/v1/devices/{device}/revoke", Role::kAdmin, ChangeRevocation<true>},
      {"POST", "/api/v1/devices/{device}/reinstate", Role::kAdmin, ChangeRevocation<false>},
      {"GET", "/api/v1/audit", Role::kAdmin, GetAudit, 0, {"before", "limit"}}};
}

}  // namespace jankbox::backend
