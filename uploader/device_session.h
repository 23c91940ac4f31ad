// Talks to the server as this device. It trades the enrolment token for the device's own when it has
// none, or when the server no longer knows the one that it has. Errors are classified as in failure.h.
//
// Each server URL has a token file of its own, so a token never goes to a server that did not issue it.
#pragma once

#include <string>

#include "base/result.h"
#include "config/settings.h"
#include "uploader/https_client.h"

namespace jankbox::uploader {

class DeviceSession {
 public:
  // Touches neither the disk nor the network until the first request.
  DeviceSession(const config::Settings& settings, Trust trust);

  std::string Url(std::string_view route) const { return Format("{}/api/v1/{}", client_.base_url(), route); }
  Nanos retry_after() const { return client_.retry_after(); }

  // The request's URL must be within the server's origin.
  Result<HttpReply> Send(const HttpRequest& request);

 private:
  Result<HttpReply> SendWithToken(HttpRequest request, const std::string& token);
  Status ReplaceToken();
  Result<std::string> Enrol();

  HttpsClient client_;
  std::string folder_;
  std::string token_path_;
  std::string enrol_token_;
  Nanos lock_patience_;
  std::string token_;
  bool enrolled_ = false;  // Once a session, so that a server that refuses every token gets no flood.
};

}  // namespace jankbox::uploader
