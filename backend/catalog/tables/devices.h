// Enrolled devices and their labels. A device has the id of its token, and is revoked when that is.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backend/catalog/catalog.h"
#include "backend/catalog/tables/tokens.h"

namespace jankbox::backend {

extern const char* const kDeviceTables;

struct Device {
  std::string id;
  std::string enrolled_by;  // An enrolment token's id.
  Nanos enrolled = 0;
  std::optional<Nanos> revoked;
  std::vector<std::string> labels;  // Sorted.
};

struct DeviceFilter {
  std::string label;        // Empty for any.
  std::string enrolled_by;  // Empty for any.
  std::string after;        // The last id of the page before.
  size_t limit = 1000;
};

// The label in lower case. A usage error unless it has 1 to 64 letters, digits and "._:=-".
Result<std::string> ParseLabel(std::string_view text);

// A new device, with the enrolment token's labels.
Result<IssuedToken> EnrolDevice(Catalog& catalog, const Token& enrolment, Nanos now);
Result<std::optional<Device>> FindDevice(Catalog& catalog, const std::string& id);
// In order of id.
Result<std::vector<Device>> ListDevices(Catalog& catalog, const DeviceFilter& filter);

// Each is false if it changed nothing.
Result<bool> AddLabel(Catalog& catalog, const std::string& device, const std::string& label);
Result<bool> RemoveLabel(Catalog& catalog, const std::string& device, const std::string& label);

// Returns how many were not revoked before.
Result<int64_t> RevokeDevicesEnrolledBy(Catalog& catalog, const std::string& token, Nanos now);

// Takes every row about the device with it. A revoked token stays, so that it stays refused.
Status RemoveDevice(Catalog& catalog, const std::string& id);

}  // namespace jankbox::backend
