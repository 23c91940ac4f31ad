// What the agent reads from its state folder and the system before it records. Only the operator can
// fix a fault here, so each is an error that stops the agent from starting.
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
  // Reads only the scope, boot id, build and model. It leaves the state folder alone, so an agent may be
  // running.
  static Result<DeviceState> Inspect(const config::Settings& settings);

  std::string Build(const config::Settings::Device& set) const {
    return set.build.empty() ? build : set.build;
  }
  std::string Model(const config::Settings::Device& set) const {
    return set.model.empty() ? model : set.model;
  }

  Fd lock;  // Keeps other agents out of the state folder.
  std::string machine_id;
  std::string boot_id;
  std::string key;
  bool consent = false;
  std::vector<uint32_t> devices;  // scope.devices
  std::string build;              // This and `model` are as the system reports them.
  std::string model;
};

// The id is random, so that it cannot be traced to a serial number.
std::string NewMachineId();
// Returns the id in the state folder, and creates it on first use.
Result<std::string> LoadMachineId(const std::string& state_dir);

Status CheckCaFile(const config::Settings::Upload& upload);

}  // namespace jankbox::agent
