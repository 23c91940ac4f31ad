// The store in an S3 bucket, with one object for each key under the URL's prefix. While S3 is unreachable,
// calls fail with kOutage.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "backend/catalog/owner.h"
#include "backend/objects/store.h"
#include "base/units.h"

namespace jankbox::backend {

// The largest object that S3 accepts in one PUT.
inline constexpr uint64_t kMaxS3Object = 5 * kGiB;

//
// With owner.may_claim, the store is claimed at once. Otherwise the owner is checked at the first use, so
// that a command which needs only the catalog works without the store.
Result<std::unique_ptr<Store>> OpenS3Store(const std::string& url, const Owner& owner);

}  // namespace jankbox::backend
