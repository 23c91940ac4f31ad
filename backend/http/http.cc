#include "backend/http/http.h"

#include <cctype>
#include <ctime>

#include "base/log.h"

namespace jankbox::backend {

std::string Request::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string() : found->second;
}

std::string HttpDate(Nanos wall) {
  const time_t seconds = wall / kSecond;
  tm parts{};
  char text[40] = "";
  // The names are English because the server never leaves the C locale.
  if (gmtime_r(&seconds, &parts) != nullptr) strftime(text, sizeof text, "%a, %d %b %Y %H:%M:%S GMT", &parts);
  return text;
}

Response JsonResponse(int status, const JsonValue& body) {
  return {status, {{"Content-Type", "application/json"}, {"Cache-Control", "no-store"}}, body.Line()};
}

Response Document(const std::string& type, std::string body) {
  return {200,
          {{"Content-Type", type}, {"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}},
          std::move(body)};
}

Response JsonDocument(std::string json) { return Document("application/json", std::move(json)); }

Response HtmlDocument(std::string html, const std::string& policy) {
  Response response = Document("text/html; charset=utf-8", std::move(html));
  response.headers.insert({{"Content-Security-Policy", policy},
                           {"Referrer-Policy", "no-referrer"},
                           {"Cross-Origin-Opener-Policy", "same-origin"}});
  return response;
}

Response Download(const std::string& file_name, uint64_t size, bundle::ByteSource content) {
  std::string plain = file_name;
  for (char& letter : plain) {
    if (isalnum(static_cast<unsigned char>(letter)) == 0 && letter != '.' && letter != '-') letter = '_';
  }
  return {.headers = {{"Content-Type", "application/octet-stream"},
                      {"Content-Disposition", Format("attachment; filename=\"{}\"", plain)},
                      {"Cache-Control", "no-store"}},
          .stream = std::move(content),
          .stream_size = size};
}

Response ErrorResponse(int status, const std::string& reason) {
  return JsonResponse(status, JsonValue::Object({{"error", reason}}));
}

Response RetryLater(int status, const std::string& reason, Nanos wait) {
  Response response = ErrorResponse(status, reason);
  response.headers["Retry-After"] = std::to_string((wait + kSecond - 1) / kSecond);
  return response;
}

Response MethodNotAllowed(const std::string& allowed) {
  Response response = ErrorResponse(405, "this route takes only " + allowed);
  response.headers["Allow"] = allowed;
  return response;
}

Response StorageUnavailable(const Error& cause) {
  LogLine(cause.message);
  return RetryLater(503, "the server cannot use its storage just now; its log says why", 5 * kSecond);
}

}  // namespace jankbox::backend
