#include "backend/catalog/tables/analyses.h"

namespace jankbox::backend {

const char* const kAnalysisTables = R"(
  CREATE TABLE analyses (
    serial_number {SERIAL_KEY},
    bundle BIGINT NOT NULL UNIQUE REFERENCES bundles (sequence) ON DELETE CASCADE,
    analyzer_version BIGINT NOT NULL,
    digest {BYTES} NOT NULL);
  CREATE INDEX analyses_by_version ON analyses (analyzer_version, bundle);
  CREATE TABLE first_times (event TEXT PRIMARY KEY))";

Status SaveAnalysis(Catalog& catalog, const Analysis& analysis) {
  return catalog.Transact([&]() -> Status {
    JB_TRY(catalog.Change("DELETE FROM analyses WHERE bundle = ?", {analysis.bundle}));
    return catalog.Change("INSERT INTO analyses (bundle, analyzer_version, digest) VALUES (?, ?, ?)",
                          {analysis.bundle, analysis.analyzer_version, SqlBytes{analysis.digest}});
  });
}

Result<bool> RecordFirstTime(Catalog& catalog, const std::string& event) {
  return JB_TRY(catalog.Run("INSERT INTO first_times (event) VALUES (?) ON CONFLICT DO NOTHING", {event})) >
         0;
}

}  // namespace jankbox::backend
