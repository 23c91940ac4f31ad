#pragma once

#include <string>

#include "base/result.h"
#include "config/settings.h"

namespace jankbox::uploader {

// Gives the device a new identity, and returns its id. On failure the old one stays.
Result<std::string> EnrolAnew(const config::Settings& settings);

}  // namespace jankbox::uploader
