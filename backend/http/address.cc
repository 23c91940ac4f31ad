#include "backend/http/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <optional>

#include "base/text.h"

namespace jankbox::backend {
namespace {

bool IsIpOfFamily(int family, const std::string& host) {
  in6_addr parsed{};
  return inet_pton(family, host.c_str(), &parsed) == 1;
}

bool IsHostName(std::string_view host) {
  const std::vector<std::string_view> labels = Split(host, '.');
  const auto valid = [](std::string_view label) {
    return !label.empty() && label.size() <= 63 &&
           label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string_view::npos;
  };
  // Clients read a name that ends in a number as an IP address.
  return host.size() <= 253 && std::all_of(labels.begin(), labels.end(), valid) &&
         !ParseNumber<uint64_t>(labels.back());
}

std::optional<Address> ParseHostAndPort(std::string_view text, std::optional<uint16_t> port) {
  if (const size_t colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    port = ParseNumber<uint16_t>(text.substr(colon + 1));
    text = text.substr(0, colon);
  }
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  const std::string host = Lowercase(bracketed ? text.substr(1, text.size() - 2) : text);
  const bool valid =
      bracketed ? IsIpOfFamily(AF_INET6, host) : IsIpOfFamily(AF_INET, host) || IsHostName(host);
  if (!valid || !port) return std::nullopt;
  return Address{host, *port};
}

}  // namespace

bool Address::IsIp() const { return IsIpOfFamily(AF_INET, host) || IsIpOfFamily(AF_INET6, host); }

std::string Address::Text() const {
  return IsIpOfFamily(AF_INET6, host) ? Format("[{}]:{}", host, port) : Format("{}:{}", host, port);
}

Result<Address> ParseServerUrl(std::string_view url) {
  constexpr std::string_view kScheme = "https://";
  std::optional<Address> address;
  if (Lowercase(url).starts_with(kScheme)) {
    std::string_view rest = url.substr(kScheme.size());
    if (rest.ends_with('/')) rest.remove_suffix(1);
    address = ParseHostAndPort(rest, 443);
  }
  if (!address || address->port == 0) {
    return FailUsage("{} is not a server's URL; write it like https://HOST:PORT, with no path", Quoted(url));
  }
  return *address;
}

Result<Address> ParseListenAddress(std::string_view text) {
  auto address = ParseHostAndPort(text, std::nullopt);
  if (address && address->host == "localhost") address->host = "127.0.0.1";
  if (!address || !address->IsIp()) {
    return FailUsage("cannot listen on {}; write an IP address and a port, like 0.0.0.0:8443 or [::]:8443",
                     Quoted(text));
  }
  return *address;
}

}  // namespace jankbox::backend
