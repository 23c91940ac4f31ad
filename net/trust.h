#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "config/settings.h"

namespace jankbox::net {

// How the server is recognized, and the way to it.
struct Trust {
  std::string pem;                     // Empty: the system's.
  std::string source;                  // Where they came from, for messages.
  std::string pins;                    // As libcurl takes them. Empty: any key.
  std::string proxy;                   // upload.proxy
  std::vector<std::string> addresses;  // upload.resolve
};

// Its errors are FailureClass::kBlocked.
Result<Trust> LoadTrust(const config::Settings::Upload& settings);

}  // namespace jankbox::net
