#pragma once

#include <optional>
#include <string>
#include <vector>

namespace jankbox::net {

// `reference` made absolute against `base`. Nothing, unless the result is https, has the host and port of
// `base` and names no user: only then may the token for `base` be sent to it.
std::optional<std::string> ResolveWithinOrigin(const std::string& base, const std::string& reference);

// The items of upload.resolve as libcurl takes them: HOST:PORT:ADDRESS[,ADDRESS]... A bare address is for the
// host of the item before it, or for that of `url` if it comes first.
std::vector<std::string> ResolveEntries(const std::string& url, const std::vector<std::string>& items);

bool IsLoopbackUrl(const std::string& url);

}  // namespace jankbox::net
