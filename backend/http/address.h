// A host and port, parsed from a server's URL or from --listen.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace jankbox::backend {

struct Address {
  std::string host;  // A name or an IP address, with no brackets.
  uint16_t port = 0;

  bool IsIp() const;
  std::string Text() const;  // HOST:PORT, with brackets around IPv6.
  std::string Url() const { return "https://" + Text(); }
};

// Accepts https://HOST[:PORT].
Result<Address> ParseServerUrl(std::string_view url);
// Accepts IP:PORT, where port 0 means any free one. `localhost` stands for 127.0.0.1.
Result<Address> ParseListenAddress(std::string_view text);

}  // namespace jankbox::backend
