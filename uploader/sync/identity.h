// Who the device is to one server. Each server URL has a file of its own, so a token never goes to a
// server that did not issue it.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "config/settings.h"

namespace jankbox::uploader {

struct Identity {
  std::string token;  // Empty when the device is not enrolled, or the file is damaged.
  bool revoked = false;
};

bool FitsInHeader(std::string_view token);

class IdentityFile {
 public:
  explicit IdentityFile(const config::Settings& settings);

  const std::string& folder() const { return folder_; }
  Result<Identity> Read() const;
  Status Write(const Identity& identity) const;

 private:
  std::string folder_;
  std::string path_;
};

}  // namespace jankbox::uploader
