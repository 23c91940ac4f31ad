#include "backend/catalog/tables/retention.h"

namespace jankbox::backend {

const char* const kRetentionTables = R"(
  CREATE TABLE retention_policy (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    max_age_ns BIGINT,
    max_size BIGINT,
    payload_age_ns BIGINT);
  CREATE TABLE removals (
    reason TEXT PRIMARY KEY,
    items BIGINT NOT NULL,
    bytes BIGINT NOT NULL))";

// The default is RetentionPolicy's 400 days.
const char* const kRetentionTablesVersion2 =
    "ALTER TABLE retention_policy ADD COLUMN history_age_ns BIGINT DEFAULT 34560000000000000";

Result<RetentionPolicy> ReadRetentionPolicy(Catalog& catalog) {
  RetentionPolicy policy;
  JB_TRY(catalog.ForEach(
      "SELECT max_age_ns, max_size, payload_age_ns, history_age_ns FROM retention_policy", {},
      [&](const SqlRow& row) {
        policy = {row.OptionalInt(0), row.OptionalInt(1), row.OptionalInt(2), row.OptionalInt(3)};
      }));
  return policy;
}

Status WriteRetentionPolicy(Catalog& catalog, const RetentionPolicy& policy) {
  return catalog.Change(
      "INSERT INTO retention_policy (only_row, max_age_ns, max_size, payload_age_ns, history_age_ns) "
      "VALUES (1, ?1, ?2, ?3, ?4) ON CONFLICT (only_row) "
      "DO UPDATE SET max_age_ns = ?1, max_size = ?2, payload_age_ns = ?3, history_age_ns = ?4",
      {policy.max_age, policy.max_size, policy.payload_age, policy.history_age});
}

Result<Volume> StoredVolume(Catalog& catalog) {
  Volume volume;
  JB_TRY(catalog.ForEach("SELECT COUNT(*), SUM(size) FROM bundles", {}, [&](const SqlRow& row) {
    volume = {row.Int(0), row.Size(1)};
  }));
  return volume;
}

Status CountRemovals(Catalog& catalog, const Removals& removals) {
  if (removals.volume.count == 0) return {};
  return catalog.Change(
      "INSERT INTO removals (reason, items, bytes) VALUES (?, ?, ?) ON CONFLICT (reason) DO UPDATE "
      "SET items = removals.items + excluded.items, bytes = removals.bytes + excluded.bytes",
      {removals.reason, removals.volume.count, removals.volume.bytes});
}

Result<std::vector<Removals>> ListRemovals(Catalog& catalog) {
  return catalog.Select("SELECT reason, items, bytes FROM removals ORDER BY reason", {},
                        [](const SqlRow& row) {
                          return Removals{row.Text(0), {row.Int(1), row.Size(2)}};
                        });
}

}  // namespace jankbox::backend
