// The key under which text is pseudonymized. A key is its file's text, less any white space around it.
#pragma once

#include <string>

#include "base/result.h"
#include "config/settings.h"

namespace jankbox::config {

std::string NewKey();

// Returns the fleet's key from privacy.key_file. If that is unset, returns the device's own key, which is
// created in the state folder on first use.
Result<std::string> LoadKey(const Settings& settings);
// Like LoadKey, but never creates a key.
Result<std::string> LoadExistingKey(const Settings& settings);

}  // namespace jankbox::config
