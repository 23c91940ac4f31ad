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
  // Only the scope, boot id, build and model. It leaves the state folder alone, so an agent may be running.
  static Result<DeviceState> Inspect(const config::Settings& settings);

  std::string Build(const config::Settings::Device& set) const {
    return set.build.empty() ? build : set.build;
  }
  std::string Model(const config::Settings::Device& set) const {
    return set.model.empty() ? model : set.model;
  }

  Fd lock;  // One agent to a state folder.
  std::string machine_id;
  std::string boot_id;
  std::string key;
  bool consent = false;
  std::vector<uint32_t> devices;  // scope.devices
  std::string build;              // Both as the system gives them.
  std::string model;
};

// Random, so that it cannot be traced to a serial number.
std::string NewMachineId();
// The state folder's, which is made at first use.
Result<std::string> LoadMachineId(const std::string& state_dir);

Status CheckCaFile(const config::Settings::Upload& upload);

}  // namespace jankbox::agent
