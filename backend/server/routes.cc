#include "backend/server/routes.h"

#include "backend/server/tokens.h"
#include "backend/server/tus_routes.h"

namespace jankbox::backend {
namespace {

// What follows `route` and a slash, which is empty for the route itself. Nothing, for any other path.
std::optional<std::string> PathUnder(std::string_view path, std::string_view route) {
  if (!path.starts_with(route)) return std::nullopt;
  path.remove_prefix(route.size());
  if (path.empty()) return "";
  if (path.front() != '/') return std::nullopt;
  return std::string(path.substr(1));
}

Response Unauthorized(const std::string& reason) {
  Response response = Refusal(401, reason);
  response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

Result<Response> Enrol(const Services& services, const std::string& enrolled_by) {
  const IssuedToken issued = JB_TRY(IssueDeviceToken(services.catalog, enrolled_by, services.wall_now()));
  return JsonResponse(201, JsonValue::Object({{"device", issued.holder}, {"token", issued.token}}));
}

Result<Response> Receipt(const Services& services, const std::string& device, const std::string& id) {
  const auto bundle = JB_TRY(services.catalog.FindBundle(device, id));
  if (!bundle) return Refusal(404, "this device has stored no such bundle");
  return JsonResponse(
      200, JsonValue::Object({{"id", bundle->id}, {"sha256", bundle->sha256}, {"size_bytes", bundle->size}}));
}

Result<Answer> RouteWithToken(const Services& services, const Request& request) {
  const auto holder = JB_TRY(Authenticate(services.catalog, request));
  if (!holder) return Unauthorized("send a token that this server issued, as Authorization: Bearer TOKEN");
  const bool is_device = holder->role == TokenHolder::Role::kDevice;

  if (request.path == "/api/v1/enrol") {
    if (is_device) return Refusal(403, "enrolling takes an enrolment token, not a device's");
    return request.method == "POST" ? JB_TRY(Enrol(services, holder->id)) : WrongMethod("POST");
  }
  if (!is_device) return Refusal(403, "an enrolment token can only enrol; POST it to /api/v1/enrol");
  if (const auto upload = PathUnder(request.path, "/api/v1/uploads")) {
    return AnswerTus(services, holder->id, *upload, request);
  }
  if (const auto bundle = PathUnder(request.path, "/api/v1/receipts")) {
    return request.method == "GET" ? JB_TRY(Receipt(services, holder->id, *bundle)) : WrongMethod("GET");
  }
  return Refusal(404, "no such route; check that upload.url is the server's base URL");
}

}  // namespace

Answer Route(const Services& services, const Request& request) {
  if (request.path == "/healthz" && (request.method == "GET" || request.method == "HEAD")) {
    return JsonResponse(200, JsonValue::Object({{"ok", true}}));
  }
  auto answer = RouteWithToken(services, request);
  if (!answer) return Unavailable(answer.error());
  return std::move(*answer);
}

}  // namespace jankbox::backend
