#pragma once

#include <optional>
#include <string>

namespace jankbox::uploader {

// `reference` made absolute against `base`. Nothing, unless the result is https, has the host and port of
// `base` and names no user: only then may the token for `base` be sent to it.
std::optional<std::string> ResolveWithinOrigin(const std::string& base, const std::string& reference);

bool IsLoopbackUrl(const std::string& url);

}  // namespace jankbox::uploader
