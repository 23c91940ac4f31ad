#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"
#include "events/system_spec.h"

namespace jankbox::agent {

// Reads no serial number, host name or address. With `devices`, only those and their filesystems are
// listed. Asking a filesystem for its size can block, so keep this off the main thread.
events::SystemSpec ReadSystemSpec(const std::vector<uint32_t>& devices);

// The number of a whole disk, such as "mmcblk0" or "/dev/sda". The kernel traces requests by disk.
Result<uint32_t> FindDisk(std::string_view name);

}  // namespace jankbox::agent
