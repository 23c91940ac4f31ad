// How long bundles and history are kept, and what has been removed. Every server of an installation follows
// it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/catalog/catalog.h"

namespace jankbox::backend {

extern const char* const kRetentionTables;
extern const char* const kRetentionTablesVersion2;

// An empty limit is off. Ages count from arrival, since a device's clock may be wrong.
struct RetentionPolicy {
  std::optional<Nanos> max_age;
  std::optional<int64_t> max_size;  // Of all bundles together.
  std::optional<Nanos> payload_age = 7 * kDay;
  std::optional<Nanos> history_age = 400 * kDay;  // For the rows that belong to no stored bundle.
};

Result<RetentionPolicy> ReadRetentionPolicy(Catalog& catalog);
Status WriteRetentionPolicy(Catalog& catalog, const RetentionPolicy& policy);

struct Volume {
  int64_t count = 0;
  uint64_t bytes = 0;
};

Result<Volume> StoredVolume(Catalog& catalog);

struct Removals {
  std::string reason;
  Volume volume;
};

Status CountRemovals(Catalog& catalog, const Removals& removals);
// Lists the totals since `init`, in order of reason.
Result<std::vector<Removals>> ListRemovals(Catalog& catalog);

}  // namespace jankbox::backend
