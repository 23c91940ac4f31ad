// The catalog, the store and the limits that every route works with.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "backend/api/throttle.h"
#include "backend/catalog/catalog.h"
#include "backend/http/metrics.h"
#include "backend/objects/store.h"
#include "base/clock.h"
#include "base/units.h"

namespace jankbox::backend {

class FleetQueries;

// A Services must outlive every request.
struct Services {
  Catalog& catalog;
  Store& store;
  std::function<Nanos()> wall_now = WallNow;
  uint64_t max_bundle_size = kGiB;
  // Counted from an upload's last chunk. A device's upload budget can pause an upload for a day.
  Nanos upload_lifetime = 7 * kDay;
  int64_t max_open_uploads = 64;  // For each device.
  int64_t max_chunks = 65'536;    // For each upload.
  std::shared_ptr<Metrics> metrics = std::make_shared<Metrics>();
  std::shared_ptr<Throttle> throttle = std::make_shared<Throttle>();
  FleetQueries* fleet = nullptr;
  std::string url;  // The installation's, as its device.conf gives it.
};

}  // namespace jankbox::backend
