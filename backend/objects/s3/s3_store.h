#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "backend/catalog/owner.h"
#include "backend/objects/store.h"
#include "base/units.h"

namespace jankbox::backend {

// What S3 takes in one PUT.
inline constexpr uint64_t kMaxS3Object = 5 * kGiB;

// One object for each key, under the URL's prefix. While the server is away, calls fail with kOutage.
//
// A claim is made at once. Otherwise the owner is checked at the first use, so that a command which needs
// only the catalog works without the store.
Result<std::unique_ptr<Store>> OpenS3Store(const std::string& url, const Owner& owner);

}  // namespace jankbox::backend
