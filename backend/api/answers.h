#pragma once

#include <string>
#include <utility>

#include "analysis/fleet/request.h"
#include "backend/api/router.h"

namespace jankbox::backend {

// `call` must outlive the result.
inline fleet::Parameters ParametersOf(const Call& call) {
  return [&call](const std::string& name) { return call.Query(name); };
}

// For a browser to take as `type` and nothing else, and to keep no copy of.
inline Response Document(const std::string& type, std::string body) {
  return {200,
          {{"Content-Type", type}, {"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}},
          std::move(body)};
}

inline Response JsonDocument(std::string json) { return Document("application/json", std::move(json)); }

inline Response HtmlDocument(std::string html, const std::string& policy) {
  Response response = Document("text/html; charset=utf-8", std::move(html));
  response.headers.insert({{"Content-Security-Policy", policy},
                           {"Referrer-Policy", "no-referrer"},
                           {"Cross-Origin-Opener-Policy", "same-origin"}});
  return response;
}

}  // namespace jankbox::backend
