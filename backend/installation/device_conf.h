// The settings file that lets a device reach this server and enrol.
#pragma once

#include <string>
#include <vector>

#include "backend/installation/installation.h"

namespace jankbox::backend {

struct DeviceConf {
  std::string url;
  std::string root;  // DER. Empty when the system's CAs will do.
  std::vector<std::string> pins;

  std::string Text(const std::string& enrol_token) const;
};

// Returns the settings that match the folder's current certificate.
Result<DeviceConf> DeviceConfFor(const DataFolder& folder, const Address& address, bool with_pins);

// Brings the folder's own device.conf in line with its certificate. Without that file, it does nothing.
Status RefreshDeviceConf(const DataFolder& folder, const Address& address);

}  // namespace jankbox::backend
