#include "backend/api/metrics_routes.h"
#include "backend/commands/commands.h"
#include "backend/commands/fleet_options.h"
#include "backend/commands/job_list.h"
#include "backend/commands/replay_options.h"
#include "backend/commands/route_list.h"
#include "backend/commands/serve_limits.h"
#include "backend/commands/server_command.h"
#include "backend/fleet/watcher.h"
#include "backend/http/https_server.h"
#include "backend/ingest/ingest.h"
#include "backend/objects/s3/s3_store.h"
#include "backend/retention/removal.h"
#include "base/log.h"

namespace jankbox::backend {
namespace {

// One that fails is logged, and is tried again at the next round.
void RunChores(const Services& services, Nanos& next_sweep) {
  // A large store takes long to list, and S3 charges for it.
  const bool with_sweep = MonoNow() >= next_sweep;
  const Status applied = ApplyRetention(services, with_sweep);
  if (applied && with_sweep) next_sweep = MonoNow() + kDay;
  if (!applied) LogLine(applied.error().message);
  if (const Status expired = ExpireUploads(services); !expired) LogLine(expired.error().message);
}

// So that a wrong URL or key stops the server at its start, and does not fail each upload.
Status CheckRemoteStore(const Services& services) {
  if (services.max_bundle_size > kMaxS3Object)
    return FailUsage("--max-bundle can be at most {} with an S3 store", FormatSize(kMaxS3Object));
  JB_TRY(services.store.NewDraft());
  return {};
}

Status RunServe(const config::Invocation& call, const Installation& installation) {
  ServiceManager manager = ServiceManager::TakeFromEnvironment();
  std::optional<Address> listen;
  if (const auto text = call.Get("listen")) listen = JB_TRY(ParseListenAddress(*text));
  FleetQueries fleet(*installation.catalog);
  Services services{.catalog = *installation.catalog, .store = *installation.store, .fleet = &fleet};
  const AnalysisOptions analysis = JB_TRY(FleetOptionsOf(call)).analysis;
  const Routes routes = AllRoutes(analysis.analyzer, JB_TRY(DualRulesOf(call, installation.folder)));
  const std::string hint = listen ? "" : ListenHint(installation.address);

  HttpsOptions options{.listen = listen.value_or(Address{"127.0.0.1", installation.address.port}),
                       .certificate_file = installation.folder.Certificate(),
                       .key_file = installation.folder.Key()};
  JB_TRY(ApplyLimits(call, services, options));
  if (!installation.backends.store.empty()) JB_TRY(CheckRemoteStore(services));
  options.metrics = services.metrics;
  CollectServerGauges(services);
  options.handler = [&](const Request& request) { return Dispatch(routes, services, request); };
  options.on_listening = [&](const Address& bound) {
    Log("listening on {}{}", bound.Url(),
        hint.empty() ? "" : Format("; for devices to reach {}, add{}", installation.address.Url(), hint));
  };
  Nanos next_sweep = 0;
  options.chore = [&] { RunChores(services, next_sweep); };
  const WorkerPool workers(services.catalog, JB_TRY(AllJobKinds(call, installation)));
  const FleetWatcher watcher(services.catalog, fleet, analysis.announce);
  return ServeHttps(options, std::move(manager));
}

}  // namespace

config::Command ServeCommand() {
  return OnInstallation({.name = "serve",
                         .summary = "Enrol devices and store their bundles, until SIGTERM or SIGINT.",
                         .options = WithLimitOptions(WithFleetOptions(WithReplayOptions(
                             {{"listen", "ADDR:PORT", "the default is the port from init, on 127.0.0.1"}})))},
                        RunServe);
}

}  // namespace jankbox::backend
