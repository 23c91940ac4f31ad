// The settings that say how to verify the server (CAs and pins) and how to reach it (proxy and addresses).
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "config/settings.h"

namespace jankbox::net {

struct Trust {
  std::string pem;                     // The CA certificates. Empty means the system's.
  std::string source;                  // Where `pem` came from, for messages.
  std::string pins;                    // In libcurl's syntax. Empty accepts any key.
  std::string proxy;                   // upload.proxy
  std::vector<std::string> addresses;  // upload.resolve
};

// Its errors are FailureClass::kBlocked.
Result<Trust> LoadTrust(const config::Settings::Upload& settings);

}  // namespace jankbox::net
