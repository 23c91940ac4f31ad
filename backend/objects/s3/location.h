// Where an S3 store is, and the keys to it. Only the URL and the named variables count: there is no default
// endpoint, no default file and no instance metadata.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace jankbox::backend {

struct S3Location {
  std::string endpoint;  // SCHEME://HOST[:PORT]
  std::string region;
  std::string bucket;
  std::string prefix;            // Empty, or it ends in a slash.
  std::string credentials_file;  // Empty if the keys are in the environment.
  std::string ca_file;

  // Such as "the store s3://fleet/beta at https://s3.example.com".
  std::string Name() const;
  // Returns a URL that means the same without the environment, and from any working folder.
  std::string Url() const;
};

// Accepts s3://BUCKET[/PREFIX][?endpoint=URL&region=NAME&credentials=FILE&ca=FILE]. Errors never quote it.
Result<S3Location> ParseS3Url(const std::string& url);

struct S3Keys {
  std::string id;
  std::string secret;
  std::string session_token;
};

Result<S3Keys> ReadS3Keys(const S3Location& location);

}  // namespace jankbox::backend
