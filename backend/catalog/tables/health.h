// Each device's last check-in, and whether more than one machine is using its identity.
#pragma once

#include <optional>
#include <string>

#include "backend/catalog/catalog.h"
#include "base/json/json.h"
#include "protocol/health.h"

namespace jankbox::backend {

extern const char* const kHealthTables;

struct DeviceHealth {
  Nanos checked_in = 0;         // By the server's clock.
  std::optional<Nanos> cloned;  // When a clone last showed. The flag lapses a day after that.
  protocol::Health health;      // Without its periods.
};

// Returns whether the device is flagged as cloned. Call it in a transaction.
//
// One state folder has one line of runs. Two lines that part after a shared run, or a run that goes on
// checking in after its successor has, are two machines. A lost reply changes no line, a reboot only
// extends it, and a restored catalog knows a beginning of it.
Result<bool> RecordHealth(Catalog& catalog, const std::string& device, protocol::Health health, Nanos now);
Result<std::optional<DeviceHealth>> FindHealth(Catalog& catalog, const std::string& device);

JsonValue DeviceHealthAsJson(const DeviceHealth& device);
// What an operator should look into, in a few words each.
std::vector<std::string> ConcernsOf(const DeviceHealth& device);

}  // namespace jankbox::backend
