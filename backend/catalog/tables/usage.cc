#include "backend/catalog/tables/usage.h"

namespace jankbox::backend {

// usage_periods_by_build and usage_apps_suppressed are covering indexes for the queries of a comparison.
const char* const kUsageTables = R"(
  CREATE TABLE usage_periods (
    device TEXT NOT NULL REFERENCES devices (id) ON DELETE CASCADE,
    period TEXT NOT NULL,
    day BIGINT NOT NULL,
    build TEXT NOT NULL,
    model TEXT NOT NULL,
    thresholds TEXT NOT NULL,
    recorded_ms BIGINT NOT NULL,
    captures BIGINT NOT NULL,
    PRIMARY KEY (device, period));
  CREATE INDEX usage_periods_by_device ON usage_periods (device, day);
  CREATE INDEX usage_periods_by_build
    ON usage_periods (build, thresholds, device, day, period, model, recorded_ms, captures);
  CREATE TABLE usage_apps (
    device TEXT NOT NULL,
    period TEXT NOT NULL,
    app TEXT NOT NULL,
    frames BIGINT NOT NULL,
    suppressed BIGINT NOT NULL,
    PRIMARY KEY (device, period, app),
    FOREIGN KEY (device, period) REFERENCES usage_periods (device, period) ON DELETE CASCADE);
  CREATE INDEX usage_apps_suppressed ON usage_apps (device, period, app, suppressed) WHERE suppressed > 0)";

const char* const kUsageTablesVersion2 = R"(
  CREATE TABLE usage_horizon (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    first_day BIGINT NOT NULL))";

namespace {

// A device that restarts every two minutes, all day, stays within this limit.
constexpr int64_t kMaxPeriodsInDay = 1000;

std::string KeepHighest(std::string_view table, std::string_view column) {
  return Format("{1} = CASE WHEN excluded.{1} > {0}.{1} THEN excluded.{1} ELSE {0}.{1} END", table, column);
}

Result<bool> HasRoomFor(Catalog& catalog, const std::string& device, const protocol::UsagePeriod& period) {
  size_t apps = period.apps.size();
  JB_TRY(catalog.ForEach("SELECT app FROM usage_apps WHERE device = ? AND period = ?", {device, period.id},
                         [&](const SqlRow& row) { apps += period.apps.contains(row.Text(0)) ? 0 : 1; }));
  const int64_t others =
      JB_TRY(catalog.Number("SELECT COUNT(*) FROM usage_periods WHERE day = ? AND device = ? AND period <> ?",
                            {period.day, device, period.id}));
  return others < kMaxPeriodsInDay && apps <= protocol::kMaxAppsInPeriod + 1;
}

Status RaiseTotals(Catalog& catalog, const std::string& device, const protocol::UsagePeriod& period) {
  JB_TRY(catalog.Change(
      Format("INSERT INTO usage_periods (device, period, day, build, model, thresholds, recorded_ms, "
             "captures) VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (device, period) DO UPDATE SET {}, {}",
             KeepHighest("usage_periods", "recorded_ms"), KeepHighest("usage_periods", "captures")),
      {device, period.id, period.day, period.build, period.model, protocol::ThresholdsText(period.thresholds),
       period.recorded / kMillisecond, period.captures}));
  const std::string raise_app = Format(
      "INSERT INTO usage_apps (device, period, app, frames, suppressed) VALUES (?, ?, ?, ?, ?) "
      "ON CONFLICT (device, period, app) DO UPDATE SET {}, {}",
      KeepHighest("usage_apps", "frames"), KeepHighest("usage_apps", "suppressed"));
  for (const auto& [name, app] : period.apps)
    JB_TRY(catalog.Change(raise_app, {device, period.id, name, app.frames, app.suppressed}));
  return {};
}

}  // namespace

Result<bool> RecordUsage(Catalog& catalog, const std::string& device, const protocol::UsagePeriod& period) {
  bool has_room = false;
  JB_TRY(catalog.Transact([&]() -> Status {
    has_room = JB_TRY(HasRoomFor(catalog, device, period));
    return has_room ? RaiseTotals(catalog, device, period) : Status();
  }));
  return has_room;
}

Result<int64_t> FirstDayOfUsage(Catalog& catalog) {
  return catalog.Number("SELECT first_day FROM usage_horizon");
}

Status RaiseFirstDayOfUsage(Catalog& catalog, int64_t day) {
  return catalog.Change(
      "INSERT INTO usage_horizon (only_row, first_day) VALUES (1, ?) ON CONFLICT (only_row) DO UPDATE SET " +
          KeepHighest("usage_horizon", "first_day"),
      {day});
}

}  // namespace jankbox::backend
