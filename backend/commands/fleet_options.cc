#include "backend/commands/fleet_options.h"

#include "analysis/fleet/batch.h"
#include "base/log.h"
#include "config/command_line.h"

namespace jankbox::backend {
namespace {

constexpr const char* kWebhookVariable = "JANKBOX_WEBHOOK";

}  // namespace

std::vector<config::Option> WithFleetOptions(std::vector<config::Option> options) {
  options.insert(
      options.end(),
      {{"analysis-workers", "N", "bundles to analyze at once; the default is half the cores, and 0 is none"},
       {"analysis-timeout", "TIME", "set a bundle aside after this long; the default is 10m"},
       {"analysis-memory", "SIZE", "or if it needs more memory than this; the default is 4GiB"},
       {"webhook", "URL", "where to announce new groups and regressions; the default is $JANKBOX_WEBHOOK"},
       {"webhook-ca", "FILE", "the CA of the webhook's server; the default is the system's"}});
  return options;
}

Result<FleetOptions> FleetOptionsOf(const config::Invocation& call) {
  constexpr unsigned kMostWorkers = 256;
  FleetOptions options;
  const auto workers = call.Has("analysis-workers") ? ParseNumber<unsigned>(*call.Get("analysis-workers"))
                                                    : std::min((fleet::UsableCores() + 1) / 2, kMostWorkers);
  if (!workers || *workers > kMostWorkers) return FailUsage("--analysis-workers takes 0 to {}", kMostWorkers);
  options.analysis.workers = *workers;
  JB_TRY(
      config::ReadLimitOption(call, "analysis-timeout", ParseDuration, options.analysis.analyzer.time_limit));
  JB_TRY(config::ReadLimitOption(call, "analysis-memory", ParseSize, options.analysis.analyzer.memory_limit));
  const char* variable = getenv(kWebhookVariable);
  const std::string url(Trim(call.Get("webhook").value_or(variable != nullptr ? variable : "")));
  if (url.empty()) return options;
  options.webhook = {url, call.Get("webhook-ca").value_or("")};
  options.analysis.announce = true;
  JB_TRY(CheckWebhook(*options.webhook));
  return options;
}

Result<std::vector<JobKind>> PrepareFleetJobs(Catalog& catalog, Store& store, const FleetOptions& options) {
  if (const int64_t queued = JB_TRY(ReanalyzeOutdated(catalog, analysis::kAnalyzerVersion, WallNow()));
      queued > 0)
    Log("the analyzer is now version {}; bundles to analyze again: {}", analysis::kAnalyzerVersion, queued);
  std::vector<JobKind> kinds = AnalysisJobs(catalog, store, options.analysis);
  if (options.webhook) kinds.push_back(WebhookJobs(*options.webhook));
  return kinds;
}

}  // namespace jankbox::backend
