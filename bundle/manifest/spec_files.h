#pragma once

#include <map>
#include <string>

#include "events/system_spec.h"

namespace jankbox::bundle {

// The four files of system_spec/, by their names in the bundle. `spec` is written as it is.
std::map<std::string, std::string> EncodeSpecFiles(const events::SystemSpec& spec);

// "major:minor", from the kernel's form.
std::string DeviceText(uint32_t device);

}  // namespace jankbox::bundle
