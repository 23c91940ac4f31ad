#include "uploader/device_session.h"

#include <algorithm>

#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/json/json.h"
#include "base/text.h"
#include "config/state_dir.h"
#include "uploader/failure.h"
#include "uploader/folder.h"

namespace jankbox::uploader {
namespace {

constexpr int kUnauthorized = 401;

bool FitsInHeader(std::string_view token) {
  return !token.empty() && token.size() <= 512 &&
         std::all_of(token.begin(), token.end(), [](char letter) { return letter > ' ' && letter <= '~'; });
}

// Empty when the file is missing or damaged.
Result<std::string> ReadToken(const std::string& path) {
  const auto content = ReadFile(path);
  if (!content && content.error().system_code != ENOENT) return content.error();
  return content && FitsInHeader(Trim(*content)) ? std::string(Trim(*content)) : std::string();
}

}  // namespace

DeviceSession::DeviceSession(const config::Settings& settings, Trust trust)
    : client_(settings.upload.url, std::move(trust), settings.upload.timeout),
      folder_(config::UploaderDir(settings.agent.state_dir)),
      token_path_(Format("{}/token-{}", folder_, Hex(Sha256::Of(settings.upload.url)).substr(0, 16))),
      enrol_token_(settings.upload.enrol_token),
      lock_patience_(2 * settings.upload.timeout) {}

Result<HttpReply> DeviceSession::Send(const HttpRequest& request) {
  if (token_.empty()) JB_TRY(ReplaceToken());
  HttpReply reply = JB_TRY(SendWithToken(request, token_));
  if (reply.status != kUnauthorized || enrolled_) return reply;
  JB_TRY(ReplaceToken());
  return SendWithToken(request, token_);
}

Result<HttpReply> DeviceSession::SendWithToken(HttpRequest request, const std::string& token) {
  request.headers.push_back("Authorization: Bearer " + token);
  return client_.Send(request);
}

Status DeviceSession::ReplaceToken() {
  // Under the lock, a push and a sync that start together end up with one identity.
  const Fd lock = JB_TRY(TakeLock(folder_, "token.lock", lock_patience_));
  std::string token;
  {
    const ActAsOwner owner(folder_);
    token = JB_TRY(ReadToken(token_path_));
  }
  if (token.empty() || token == token_) {
    token = JB_TRY(Enrol());
    const ActAsOwner owner(folder_);
    JB_TRY(WriteFileDurably(token_path_, token + "\n"));
    enrolled_ = true;
  }
  token_ = std::move(token);
  return {};
}

Result<std::string> DeviceSession::Enrol() {
  if (!FitsInHeader(enrol_token_)) {
    return Classified(FailureClass::kBlocked,
                      Format("this device is not enrolled with {}, and upload.enrol_token is {}; give the "
                             "server's device.conf to --config",
                             client_.base_url(), enrol_token_.empty() ? "not set" : "malformed"));
  }
  const HttpRequest request{.method = "POST", .url = Url("enrol")};
  const HttpReply reply = JB_TRY(SendWithToken(request, enrol_token_));
  if (reply.status == kUnauthorized) {
    return Classified(
        FailureClass::kBlocked,
        Format("{} does not accept upload.enrol_token; use the one in that server's device.conf",
               client_.base_url()));
  }
  const std::string token = JsonStringMember(reply.body, "token").value_or("");
  if (reply.status == 201 && FitsInHeader(token)) return token;
  Error error = UnexpectedReply(request, reply);
  // No bundle was offered, so none can have been refused.
  if (ClassOf(error) == FailureClass::kRefused) return Classified(FailureClass::kBlocked, error.message);
  return error;
}

}  // namespace jankbox::uploader
