#include "backend/retention/removal.h"

#include "backend/catalog/administration.h"
#include "backend/catalog/tables/bundles.h"
#include "backend/objects/references.h"
#include "backend/retention/history.h"
#include "backend/retention/replay_log_filter.h"
#include "base/log.h"

namespace jankbox::backend {
namespace {

// Batches are small, since uploads wait for each batch's transaction.
constexpr size_t kRemovalBatch = 200;

Status DeleteBundleRow(Catalog& catalog, const StoredBundle& bundle, const std::string& reason) {
  if (JB_TRY(catalog.Run("DELETE FROM bundles WHERE sequence = ?", {bundle.sequence})) == 0) return {};
  return CountRemovals(catalog, {reason, {1, bundle.size}});
}

// Returns the store keys of the bundles whose rows it deleted.
Result<std::vector<std::string>> DeleteOldestRows(Catalog& catalog, const RetentionPolicy& policy,
                                                  Nanos now) {
  std::vector<std::string> keys;
  JB_TRY(catalog.Transact([&]() -> Status {
    keys.clear();
    int64_t excess = 0;
    if (policy.max_size)
      excess = static_cast<int64_t>(JB_TRY(StoredVolume(catalog)).bytes) - *policy.max_size;
    for (const StoredBundle& bundle :
         JB_TRY(SelectBundles(catalog, "ORDER BY received_ns LIMIT ?", {kRemovalBatch}))) {
      const bool too_old = policy.max_age && now - bundle.received > *policy.max_age;
      if (!too_old && excess <= 0) break;
      JB_TRY(DeleteBundleRow(catalog, bundle, too_old ? "max_age" : "max_size"));
      excess -= static_cast<int64_t>(bundle.size);
      keys.push_back(bundle.key);
    }
    return {};
  }));
  return keys;
}

Status RemoveOldest(const Services& services, const RetentionPolicy& policy) {
  for (bool more = policy.max_age || policy.max_size; more;) {
    const auto keys = JB_TRY(DeleteOldestRows(services.catalog, policy, services.wall_now()));
    for (const std::string& key : keys) JB_TRY(services.store.Remove(key));
    more = keys.size() == kRemovalBatch;
  }
  return {};
}

Status RemovePayloads(const Services& services, const StoredBundle& bundle) {
  Catalog& catalog = services.catalog;
  const auto copy = StoreWithoutPayloads(services.store, bundle);
  if (!copy && !IsMissingOrDamaged(copy.error())) return copy.error();
  bool due = false;
  JB_TRY(catalog.Transact([&]() -> Status {
    const auto current = JB_TRY(FindBundle(catalog, bundle.sequence));
    // Another server may have got here first.
    due = current && current->has_payloads;
    if (!due) return {};
    // The payloads must go even when the rest cannot be saved.
    if (!copy) return DeleteBundleRow(catalog, bundle, "damaged");
    JB_TRY(catalog.Change(
        "UPDATE bundles SET sha256 = ?, size = ?, store_key = ?, has_payloads = 0, trace_only = ? "
        "WHERE sequence = ?",
        {copy->sha256, copy->size, copy->key, kPayloadsRemoved, bundle.sequence}));
    // A failed replay's output may quote the log.
    JB_TRY(catalog.Change("UPDATE replay_runs SET detail = '' WHERE bundle = ?", {bundle.sequence}));
    return CountRemovals(catalog, {"payload_age", {1, bundle.size - std::min(bundle.size, copy->size)}});
  }));
  JB_TRY(services.store.Remove(bundle.key));
  if (copy && !JB_TRY(IsReferenced(catalog, copy->key))) return services.store.Remove(copy->key);
  if (due && !copy) Log("removed the bundle {} with its replay log: {}", bundle.id, copy.error().message);
  return {};
}

Status RemoveOldPayloads(const Services& services, Nanos age) {
  for (;;) {
    const auto batch =
        JB_TRY(SelectBundles(services.catalog, "WHERE has_payloads = 1 AND received_ns < ? LIMIT ?",
                             {services.wall_now() - age, kRemovalBatch}));
    if (batch.empty()) return {};
    for (const StoredBundle& bundle : batch) JB_TRY(RemovePayloads(services, bundle));
  }
}

Status RemoveOrphans(const Services& services) {
  const Volume orphans = JB_TRY(SweepOrphans(services.catalog, services.store, services.wall_now() - kDay));
  return CountRemovals(services.catalog, {"orphan", orphans});
}

}  // namespace

Status ApplyRetention(const Services& services, bool with_sweep) {
  const RetentionPolicy policy = JB_TRY(ReadRetentionPolicy(services.catalog));
  JB_TRY(RemoveOldest(services, policy));
  if (with_sweep) {
    JB_TRY(RemoveOldHistory(services.catalog, policy, services.wall_now()));
    JB_TRY(RemoveOrphans(services));
  }
  // Replay logs are stripped last, since that is the only step that needs free space.
  return policy.payload_age ? RemoveOldPayloads(services, *policy.payload_age) : Status();
}

Result<Volume> DeleteDevice(const Services& services, const Actor& actor, const std::string& device) {
  Catalog& catalog = services.catalog;
  Volume volume;
  std::vector<std::string> chunks;
  JB_TRY(catalog.Transact([&]() -> Status {
    JB_TRY(RequireDevice(catalog, device));
    JB_TRY(catalog.ForEach("SELECT COUNT(*), SUM(size) FROM bundles WHERE device = ?", {device},
                           [&](const SqlRow& row) {
                             volume = {row.Int(0), row.Size(1)};
                           }));
    chunks =
        JB_TRY(catalog.Select("SELECT store_key FROM chunks JOIN uploads ON id = upload WHERE device = ?",
                              {device}, [](const SqlRow& row) { return row.Text(0); }));
    JB_TRY(RemoveDevice(catalog, device));
    JB_TRY(CountRemovals(catalog, {"device_deleted", volume}));
    return RecordAction(catalog, actor, "device.delete", device, Format("bundles: {}", volume.count));
  }));
  for (const std::string& key : chunks) JB_TRY(services.store.Remove(key));
  for (const std::string& key : JB_TRY(services.store.List("bundles/" + device)))
    JB_TRY(services.store.Remove(key));
  if (const Status erased = catalog.EraseDeletedRows(); !erased) LogLine(erased.error().message);
  return volume;
}

}  // namespace jankbox::backend
