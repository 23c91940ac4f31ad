#include "backend/api/routes.h"
#include "base/files.h"
#include "base/text.h"
#include "base/version.h"

namespace jankbox::backend {
namespace {

constexpr Gauge kBuildInfo{"jankbox_build_info", "Always 1. Its label is the server's version."};
constexpr Gauge kStartTime{"process_start_time_seconds", "When the server started."};
constexpr Gauge kResidentBytes{"process_resident_memory_bytes", "The server's resident memory."};

constexpr std::pair<Gauge, std::string_view> kCatalogGauges[] = {
    {{"jankbox_devices", "Devices in the catalog, revoked ones too."}, "SELECT COUNT(*) FROM devices"},
    {{"jankbox_stored_bundles", "Bundles in the store."}, "SELECT COUNT(*) FROM bundles"},
    {{"jankbox_stored_bytes", "The size of the bundles in the store."},
     "SELECT CAST(SUM(size) AS BIGINT) FROM bundles"},
    {{"jankbox_open_uploads", "Uploads that are not finished."},
     "SELECT COUNT(*) FROM uploads WHERE received_bytes < length"},
};

Status CollectMemory(Metrics& metrics) {
  const std::string pages = JB_TRY(ReadFile("/proc/self/statm"));
  metrics.Set(kResidentBytes, {}, ParseNumber<double>(Words(pages).at(1)).value_or(0) * getpagesize());
  return {};
}

Status CollectCatalog(Metrics& metrics, Catalog& catalog) {
  for (const auto& [gauge, query] : kCatalogGauges) {
    metrics.Set(gauge, {}, static_cast<double>(JB_TRY(catalog.Number(query))));
  }
  return {};
}

Result<Answer> GetMetrics(const Call& call) {
  return Response{
      200,
      {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}, {"Cache-Control", "no-store"}},
      call.services.metrics->Text()};
}

}  // namespace

Routes MetricsRoutes() {
  return {{.method = "GET",
           .pattern = "/metrics",
           .role = Role::kViewer,
           .handle = GetMetrics,
           .ignores_query = true}};
}

void CollectServerGauges(const Services& services) {
  Metrics& metrics = *services.metrics;
  metrics.Set(kBuildInfo, {{"version", Version()}}, 1);
  metrics.Set(kStartTime, {}, static_cast<double>(services.wall_now()) / kSecond);
  metrics.OnScrape(CollectMemory);
  metrics.OnScrape([&catalog = services.catalog](Metrics& into) { return CollectCatalog(into, catalog); });
}

}  // namespace jankbox::backend
