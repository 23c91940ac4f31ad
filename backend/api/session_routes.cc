#include "backend/api/routes.h"
#include "backend/api/session_cookie.h"
#include "backend/catalog/tables/sessions.h"

namespace jankbox::backend {
namespace {

Response DescribeSession(int status, const Token& token, const std::string& secret) {
  return JsonResponse(
      status, JsonValue::Object({{"role", RoleName(token.role)},
                                 {"name", token.name},
                                 {"csrf_token", secret.empty() ? JsonValue::Null() : CsrfToken(secret)}}));
}

// The token comes in the Authorization header, which no other site's form or script can send.
Result<Answer> PostSession(const Call& call) {
  if (!SessionOf(call.request).empty())
    return ErrorResponse(403,
                         "a session cannot renew itself; send the token, as Authorization: Bearer TOKEN");
  const std::string secret =
      JB_TRY(OpenSession(call.services.catalog, call.caller.id, call.services.wall_now()));
  Response response = DescribeSession(201, call.caller, secret);
  response.headers["Set-Cookie"] = SessionCookie(secret);
  return response;
}

Result<Answer> GetSession(const Call& call) {
  return DescribeSession(200, call.caller, SessionOf(call.request));
}

Result<Answer> DeleteSession(const Call& call) {
  JB_TRY(CloseSession(call.services.catalog, SessionOf(call.request)));
  return Response{204, {{"Set-Cookie", SessionCookie("")}}};
}

}  // namespace

Routes SessionRoutes() {
  return {{"POST", "/api/v1/session", Role::kViewer, PostSession},
          {"GET", "/api/v1/session", Role::kViewer, GetSession},
          {"DELETE", "/api/v1/session", Role::kViewer, DeleteSession}};
}

}  // namespace jankbox::backend
