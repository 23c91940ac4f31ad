// Enrolled devices and their labels. A device has the same id as its token, and is revoked when its token is.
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

// Returns the label in lower case, or a usage error unless it has 1 to 64 letters, digits and "._:=-".
Result<std::string> ParseLabel(std::string_view text);

// Creates a device with the enrolment token's labels, and returns the device's own token.
Result<IssuedToken> EnrolDevice(Catalog& catalog, const Token& enrolment, Nanos now);
Result<std::optional<Device>> FindDevice(Catalog& catalog, const std::string& id);
// In order of id.
Result<std::vector<Device>> ListDevices(Catalog& catalog, const DeviceFilter& filter);

// Both return false if they changed nothing.
Result<bool> AddLabel(Catalog& catalog, const std::string& device, const std::string& label);
Result<bool> RemoveLabel(Catalog& catalog, const std::string& device, const std::string& label);

// Returns how many devices were newly revoked.
Result<int64_t> RevokeDevicesEnrolledBy(Catalog& catalog, const std::string& token, Nanos now);

// Deletes every row about the device. A revoked token is kept, so that the device is still refused.
Status RemoveDevice(Catalog& catalog, const std::string& id);

}  // namespace jankbox::backend
