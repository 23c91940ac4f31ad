// A bundle's replay, as the findings command and the API give it.
#pragma once

#include <string>

#include "backend/catalog/tables/replays.h"
#include "base/json/json.h"

namespace jankbox::backend {

// Without `for_admin` it leaves out each run's detail, which may quote raw data.
JsonValue BundleReplayJson(const StoredBundle& bundle, const BundleReplay& replay, bool for_admin);
std::string BundleReplayText(const StoredBundle& bundle, const BundleReplay& replay);

}  // namespace jankbox::backend
