#pragma once

#include <functional>
#include <string>

#include "backend/objects/s3/client.h"
#include "backend/objects/store.h"

namespace jankbox::backend {

struct S3Listing {
  std::string folder;    // Empty for the whole store.
  bool shallow = false;  // Then each folder in it is given as an object with only a key.
};

// Holds one page of the listing at a time.
Status ListS3Objects(S3Client& client, const S3Listing& listing,
                     const std::function<Status(const Store::Object&)>& visit);

}  // namespace jankbox::backend
