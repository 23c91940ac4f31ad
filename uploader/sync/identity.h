// The device's tokens, as the uploader's folder holds them: one file for each upload.url that the device has
// used. The files of URLs that lead to one installation hold the same token.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/settings.h"

namespace jankbox::uploader {

struct Identity {
  std::string token;  // Empty when the device is not enrolled, or the file is damaged.
  bool revoked = false;
};

struct SavedIdentities {
  Identity here;                    // For the present upload.url.
  std::vector<Identity> elsewhere;  // Each has a token that differs from the others and from `here`.
};

bool FitsInHeader(std::string_view token);

class IdentityFiles {
 public:
  explicit IdentityFiles(const config::Settings& settings);

  const std::string& folder() const { return folder_; }
  Result<SavedIdentities> Read() const;
  // Saves `identity` for the present URL, and for every other URL that has the token `replaced`.
  Status Write(const Identity& identity, const std::string& replaced) const;

 private:
  Result<std::vector<std::string>> OtherPaths() const;

  std::string folder_;
  std::string path_;
};

}  // namespace jankbox::uploader
