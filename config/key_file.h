// The key under which text is pseudonymized. A key is its file's text, less any white space around it.
#pragma once

#include <string>

#include "base/result.h"
#include "config/settings.h"

namespace jankbox::config {

std::string NewKey();

// The fleet's, from privacy.key_file; or else the device's own, which is made in the state folder at first
// use.
Result<std::string> LoadKey(const Settings& settings);
// The same, but it makes no key.
Result<std::string> LoadExistingKey(const Settings& settings);

}  // namespace jankbox::config
