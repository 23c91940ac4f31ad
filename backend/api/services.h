#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "backend/api/throttle.h"
#include "backend/catalog/catalog.h"
#include "backend/http/metrics.h"
#include "backend/objects/store.h"
#include "base/clock.h"
#include "base/units.h"

namespace jankbox::backend {

class FleetQueries;

// What the routes work with. It must outlive every request.
struct Services {
  Catalog& catalog;
  Store& store;
  std::function<Nanos()> wall_now = WallNow;
  uint64_t max_bundle_size = kGiB;
  Nanos upload_lifetime = 7 * kDay;  // Since its last chunk. A device's budget can pause it for a day.
  int64_t max_open_uploads = 64;     // For each device.
  int64_t max_chunks = 65'536;       // For each upload.
  std::shared_ptr<Metrics> metrics = std::make_shared<Metrics>();
  std::shared_ptr<Throttle> throttle = std::make_shared<Throttle>();
  FleetQueries* fleet = nullptr;
};

}  // namespace jankbox::backend
