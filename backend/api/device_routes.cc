#include "backend/api/device_routes.h"

#include "backend/catalog/tables/bundles.h"
#include "backend/catalog/tables/devices.h"

namespace jankbox::backend {
namespace {

Result<Answer> GetHealth(const Call&) { return JsonResponse(200, JsonValue::Object({{"ok", true}})); }

Result<Answer> PostEnrol(const Call& call) {
  const IssuedToken issued =
      JB_TRY(EnrolDevice(call.services.catalog, call.caller, call.services.wall_now()));
  return JsonResponse(201, JsonValue::Object({{"device", issued.id}, {"token", issued.secret}}));
}

Result<Answer> GetReceipt(const Call& call) {
  const std::string& id = call.path.at("bundle");
  const auto receipt = JB_TRY(FindReceipt(call.services.catalog, call.caller.id, id));
  if (!receipt) return Refusal(404, "this device has stored no such bundle");
  return JsonResponse(
      200, JsonValue::Object({{"id", id}, {"sha256", receipt->sha256}, {"size_bytes", receipt->size}}));
}

}  // namespace

Routes DeviceRoutes() {
  return {{"GET", "/healthz", Role::kAnyone, GetHealth},
          {"POST", "/api/v1/enrol", Role::kEnroller, PostEnrol},
          {"GET", "/api/v1/receipts/{bundle}", Role::kDevice, GetReceipt}};
}

}  // namespace jankbox::backend
