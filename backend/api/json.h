// The catalog's records as JSON. The API and the commands' --json share these forms.
#pragma once

#include <optional>
#include <vector>

#include "backend/catalog/tables/audit.h"
#include "backend/catalog/tables/devices.h"
#include "backend/catalog/tables/replays.h"
#include "base/json/json.h"

namespace jankbox::backend {

JsonValue TimeJson(std::optional<Nanos> wall);
// Includes the device's last check-in, if it has made one.
Result<JsonValue> DeviceJson(Catalog& catalog, const Device& device);
Result<JsonValue> DevicesJson(Catalog& catalog, const std::vector<Device>& devices);
JsonValue AuditJson(const AuditEntry& entry);
// Without `for_admin`, each run's detail is left out, because it may quote raw data.
JsonValue BundleReplayJson(const StoredBundle& bundle, const BundleReplay& replay, bool for_admin);

template <class T, class ToJson>
JsonValue JsonArrayOf(const std::vector<T>& items, ToJson to_json) {
  std::vector<JsonValue> values;
  values.reserve(items.size());
  for (const T& item : items) values.push_back(to_json(item));
  return JsonValue::Array(values);
}

}  // namespace jankbox::backend
