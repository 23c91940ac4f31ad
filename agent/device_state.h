// What the agent reads from its state folder and the system before it records. A fault here is the
// operator's to mend, so each is an error that stops the start.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "config/settings.h"

namespace jankbox::agent {

struct DeviceState {
  static Result<DeviceState> Open(const config::Settings& settings);

  Fd lock;  // One agent to a state folder.
  std::string machine_id;
  std::string boot_id;
  std::string key;
  bool consent = false;
  std::vector<uint32_t> devices;  // scope.devices
};

}  // namespace jankbox::agent
