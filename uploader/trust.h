#pragma once

#include <string>

#include "base/result.h"
#include "config/settings.h"

namespace jankbox::uploader {

// The CAs that may vouch for the server.
struct Trust {
  std::string pem;     // Empty: the system's.
  std::string source;  // Where they came from, for messages.
};

// Its errors are FailureClass::kBlocked.
Result<Trust> LoadTrust(const config::Settings::Upload& settings);

}  // namespace jankbox::uploader
