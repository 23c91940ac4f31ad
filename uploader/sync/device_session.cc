#include "uploader/sync/device_session.h"

#include "base/files.h"
#include "base/json/json.h"
#include "net/failure.h"
#include "protocol/checkin.h"
#include "uploader/folder.h"

namespace jankbox::uploader {
namespace {

constexpr int kUnauthorized = 401;

bool SaysRevoked(const net::HttpReply& reply) {
  return reply.status == 403 && JsonStringMember(reply.body, "code") == protocol::kRevokedCode;
}

// On a full disk, every retry would leave the server one more device that nobody has the token of.
Status CheckTokenCanBeKept(const std::string& folder) {
  const ActAsOwner owner(folder);
  return JB_TRY(DraftFile::In(folder, 0600)).Append("\n");
}

}  // namespace

Result<TokenStanding> AskStanding(net::HttpsClient& client, const std::string& token) {
  // No such receipt can exist, but only a device gets far enough to be told so.
  const net::HttpRequest request{
      "GET", client.base_url() + "/api/v1/receipts/none", {"Authorization: Bearer " + token}};
  const net::HttpReply reply = JB_TRY(client.Send(request));
  if (reply.status == 404) return TokenStanding::kDevice;
  if (reply.status == 403)
    return SaysRevoked(reply) ? TokenStanding::kRevokedDevice : TokenStanding::kOtherRole;
  if (reply.status == kUnauthorized) return TokenStanding::kUnknown;
  return net::UnexpectedReply(request, reply);
}

Result<bool> IsTusEndpoint(net::HttpsClient& client, const std::string& token) {
  net::HttpRequest request{.method = "OPTIONS", .url = client.base_url()};
  if (FitsInHeader(token)) request.headers.push_back("Authorization: Bearer " + token);
  const net::HttpReply reply = JB_TRY(client.Send(request));
  if (net::ClassOfStatus(reply.status) == net::FailureClass::kRetry)
    return net::UnexpectedReply(request, reply);
  return !reply.Header("tus-version").empty();
}

DeviceSession::DeviceSession(const config::Settings& settings, net::Trust trust)
    : client_(settings.upload.url, std::move(trust), settings.upload.timeout),
      file_(settings),
      enrol_token_(settings.upload.enrol_token),
      lock_patience_(2 * settings.upload.timeout) {}

Result<bool> DeviceSession::IsPlainTus() {
  if (plain_tus_ || !token_.empty()) return plain_tus_;
  const Status joined = ReplaceToken();
  if (joined) return false;
  if (revoked_ || net::ClassOf(joined.error()) != net::FailureClass::kBlocked) return joined.error();
  plain_tus_ = JB_TRY(IsTusEndpoint(client_, enrol_token_));
  if (!plain_tus_) return joined.error();
  return true;
}

Result<net::HttpReply> DeviceSession::Send(const net::HttpRequest& request) {
  if (plain_tus_) return SendWithToken(request, enrol_token_);
  if (token_.empty()) JB_TRY(ReplaceToken());
  net::HttpReply reply = JB_TRY(SendWithToken(request, token_));
  if (reply.status == kUnauthorized && !enrolled_) {
    JB_TRY(ReplaceToken());
    reply = JB_TRY(SendWithToken(request, token_));
  }
  if (!SaysRevoked(reply)) return reply;
  // If this cannot be written, the server says it again next time.
  const auto lock = TakeLock(file_.folder(), "token.lock", lock_patience_);
  if (const auto saved = file_.Read(); lock && saved && saved->token == token_)
    (void)file_.Write({token_, true});
  return Revoked();
}

Error DeviceSession::Revoked() {
  revoked_ = true;
  return net::Classified(
      net::FailureClass::kBlocked,
      Format(
          "{} has revoked this device, so it uploads nothing; have it reinstated there, or run jankbox enrol",
          client_.base_url()));
}

Result<net::HttpReply> DeviceSession::SendWithToken(net::HttpRequest request, const std::string& token) {
  if (FitsInHeader(token)) request.headers.push_back("Authorization: Bearer " + token);
  return client_.Send(request);
}

Status DeviceSession::ReplaceToken() {
  // Under the lock, a push and a sync that start together end up with one identity.
  const Fd lock = JB_TRY(TakeLock(file_.folder(), "token.lock", lock_patience_));
  const Identity saved = JB_TRY(file_.Read());
  if (saved.revoked) {
    const auto standing = AskStanding(client_, saved.token);
    if (!standing || *standing != TokenStanding::kDevice) return Revoked();
    JB_TRY(file_.Write({saved.token}));
  }
  if (saved.token.empty() || saved.token == token_) {
    JB_TRY(Enrol());
  } else {
    token_ = saved.token;
  }
  return {};
}

Result<std::string> DeviceSession::EnrolAnew() {
  const Fd lock = JB_TRY(TakeLock(file_.folder(), "token.lock", lock_patience_));
  return Enrol();
}

Result<std::string> DeviceSession::Enrol() {
  if (!FitsInHeader(enrol_token_)) {
    return net::Classified(
        net::FailureClass::kBlocked,
        Format("this device is not enrolled with {}, and upload.enrol_token is {}; give the "
               "server's device.conf to --config",
               client_.base_url(), enrol_token_.empty() ? "not set" : "malformed"));
  }
  JB_TRY(CheckTokenCanBeKept(file_.folder()));
  const net::HttpRequest request{.method = "POST", .url = Url("enrol")};
  const net::HttpReply reply = JB_TRY(SendWithToken(request, enrol_token_));
  if (reply.status == kUnauthorized) {
    return net::Classified(
        net::FailureClass::kBlocked,
        Format("{} does not accept upload.enrol_token; it may have expired; use the one in "
               "that server's device.conf, or a new one",
               client_.base_url()));
  }
  const std::string token = JsonStringMember(reply.body, "token").value_or("");
  if (reply.status == 201 && FitsInHeader(token)) {
    JB_TRY(file_.Write({token}));
    token_ = token;
    enrolled_ = true;
    return JsonStringMember(reply.body, "device").value_or("");
  }
  Error error = net::UnexpectedReply(request, reply);
  // No bundle was offered, so none can have been refused.
  if (net::ClassOf(error) == net::FailureClass::kRefused)
    return net::Classified(net::FailureClass::kBlocked, error.message);
  return error;
}

}  // namespace jankbox::uploader
