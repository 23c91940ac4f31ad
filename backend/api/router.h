// The route table. Each route declares who may call it, and the router enforces that before any handler runs.
// A caller without a valid token gets 401 for any path that is not open to anyone, and so learns nothing of
// the routes.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "backend/api/services.h"
#include "backend/catalog/tables/audit.h"
#include "backend/catalog/tables/tokens.h"
#include "backend/http/http.h"

namespace jankbox::backend {

// A request that the router has authorized. Parameters are percent-decoded, and are valid UTF-8.
struct Call {
  const Services& services;
  Request request;
  Token caller;  // For a device, caller.id is the device's id. It is blank on a route that is open to anyone.
  std::map<std::string, std::string> path;  // The path's segments, by their names in the route's pattern.
  std::map<std::string, std::string> query;
  std::string body;  // Filled only for a route that sets max_body.

  std::string Query(const std::string& name) const;  // Empty when absent.
  // Returns `fallback` if the parameter is absent, and a usage error unless it is a number from 0 to `most`.
  Result<int64_t> QueryNumber(const std::string& name, int64_t fallback, int64_t most = INT64_MAX) const;
  Actor actor() const;  // For the audit log.
};

struct Route {
  std::string method;   // GET also serves HEAD.
  std::string pattern;  // Such as "/api/v1/devices/{device}". A name in braces matches one segment.
  Role role{};
  // A usage error becomes 400 with its message. Any other is logged, and becomes 503.
  std::function<Result<Answer>(const Call&)> handle;
  // If set, the body is read into Call::body first, a longer one gets 413, and `handle` must give a Response.
  size_t max_body = 0;
  // The query parameters that it reads. Any other gets 400, since an ignored filter would widen the answer.
  std::vector<std::string_view> parameters;
  bool ignores_query = false;  // For probes, and for pages whose script reads the parameters.
};
using Routes = std::vector<Route>;

// The first route that matches answers. Both `routes` and `services` must outlive the answer.
Answer Dispatch(const Routes& routes, const Services& services, const Request& request);

// Parses a query string or a form's body. If a name is repeated, its last value counts.
std::map<std::string, std::string> ParseQuery(std::string_view text);

}  // namespace jankbox::backend
