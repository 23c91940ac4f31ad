// Describes the hardware, the disks and the operating system, for bundles' manifests.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "events/system_spec.h"

namespace jankbox::agent {

// Reads no serial number, host name or address. With `devices`, only those and their filesystems are
// listed. Asking a filesystem for its size can block, so keep this off the main thread.
events::SystemSpec ReadSystemSpec(const std::vector<uint32_t>& devices);

// Reads the `dev` file in a block device's folder.
std::optional<uint32_t> ReadDeviceNumber(const std::string& sysfs_folder);

// The number of a whole disk, such as "mmcblk0" or "/dev/sda". The kernel traces requests by disk.
Result<uint32_t> FindDisk(std::string_view name);

}  // namespace jankbox::agent
