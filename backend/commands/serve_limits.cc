#include "backend/commands/serve_limits.h"

#include "base/text.h"
#include "bundle/read/read_budget.h"
#include "config/command_line.h"

namespace jankbox::backend {
namespace {

Result<int64_t> ParseLimitCount(std::string_view text) {
  const auto count = ParseNumber<int64_t>(text);
  if (!count) return Fail("{} is not a whole number", Quoted(text));
  return *count;
}

}  // namespace

std::vector<config::Option> WithLimitOptions(std::vector<config::Option> others) {
  others.insert(
      others.end(),
      {{"max-bundle", "SIZE", "the largest upload; the default is 1GiB"},
       {"max-connections", "N", "how many are served at once; the default is 4096"},
       {"request-rate", "N", "requests a second for each token, after a burst; the default is 100"},
       {"header-timeout", "TIME", "for a handshake, and for a request's header; the default is 30s"},
       {"idle-timeout", "TIME", "how long a body or a response may stall; the default is 60s"}});
  return others;
}

Status ApplyLimits(const config::Invocation& call, Services& services, HttpsOptions& https) {
  Throttle::Limits rates;
  JB_TRY(config::ReadLimitOption(call, "max-bundle", ParseSize, services.max_bundle_size,
                                 FormatSize(bundle::ReadLimits().bytes)));
  JB_TRY(config::ReadLimitOption(call, "max-connections", ParseLimitCount, https.max_connections, "1000000"));
  JB_TRY(
      config::ReadLimitOption(call, "request-rate", ParseLimitCount, rates.requests_per_second, "1000000"));
  JB_TRY(config::ReadLimitOption(call, "header-timeout", ParseDuration, https.header_timeout, "1h"));
  JB_TRY(config::ReadLimitOption(call, "idle-timeout", ParseDuration, https.idle_timeout, "1h"));
  services.throttle = std::make_shared<Throttle>(rates);
  return {};
}

}  // namespace jankbox::backend
