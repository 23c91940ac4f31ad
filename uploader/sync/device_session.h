// Talks to the server as this device. It trades the enrolment token for the device's own when it has
// none, or when the server no longer knows the one that it has. Errors are classified as in failure.h.
//
// A device that is revoked remembers that, so it never enrols by itself, even with a server that has since
// forgotten it. It only asks whether it has been reinstated.
#pragma once

#include <string>

#include "base/result.h"
#include "config/settings.h"
#include "net/https_client.h"
#include "uploader/sync/identity.h"

namespace jankbox::uploader {

enum class TokenStanding : uint8_t { kDevice, kRevokedDevice, kOtherRole, kUnknown };
// What the server makes of a token. It tells the server nothing else, and changes nothing there.
Result<TokenStanding> AskStanding(net::HttpsClient& client, const std::string& token);
// Whether the client's base URL is itself a tus endpoint. `token` may be empty.
Result<bool> IsTusEndpoint(net::HttpsClient& client, const std::string& token);

class DeviceSession {
 public:
  // Touches neither the disk nor the network until the first request.
  DeviceSession(const config::Settings& settings, net::Trust trust);

  std::string Url(std::string_view route) const { return Format("{}/api/v1/{}", client_.base_url(), route); }
  const std::string& base_url() const { return client_.base_url(); }
  Nanos retry_after() const { return client_.retry_after(); }
  bool revoked() const { return revoked_; }

  // Whether upload.url is the endpoint of a plain tus server, which has no enrolment, receipts or check-ins.
  // If so, Send gives it the enrolment token, when one is set. An enrolled device makes no request for this.
  Result<bool> IsPlainTus();
  // The request's URL must be within the server's origin.
  Result<net::HttpReply> Send(const net::HttpRequest& request);
  // Takes a new identity, whatever became of the last. Returns the device's id.
  Result<std::string> EnrolAnew();

 private:
  Result<net::HttpReply> SendWithToken(net::HttpRequest request, const std::string& token);
  Status ReplaceToken();
  Result<std::string> Enrol();
  Error Revoked();

  net::HttpsClient client_;
  IdentityFile file_;
  std::string enrol_token_;
  Nanos lock_patience_;
  std::string token_;
  bool plain_tus_ = false;
  bool revoked_ = false;
  bool enrolled_ = false;  // Once a session, so that a server that refuses every token gets no flood.
};

}  // namespace jankbox::uploader
