// Asks the server for a dual run, as this device and on the terms of uploads.
#pragma once

#include <memory>
#include <string>

#include "base/byte_link.h"
#include "config/settings.h"
#include "net/trust.h"

namespace jankbox::replay {

using DialedLink = Result<std::shared_ptr<ByteLink>>;

// Nothing of the run is sent, and the server learns only the build id.
DialedLink DialServer(const config::Settings& settings, const net::Trust& trust, const std::string& build_id,
                      bool verify);

}  // namespace jankbox::replay
