#include "uploader/sync/server_proof.h"

#include <algorithm>
#include <optional>

#include "base/json/json.h"
#include "base/random.h"
#include "net/failure.h"
#include "protocol/proof.h"

namespace jankbox::uploader {
namespace {

std::string TokenHash(const std::string& token) { return Hex(Sha256::Of(token)); }

struct Proof {
  std::string token;
  protocol::ProofStatement statement;
};

// Asks a server to prove that it knows one of some tokens. It answers for the first that it knows.
class Challenge {
 public:
  explicit Challenge(std::vector<std::string> tokens) : tokens_(std::move(tokens)) {
    tokens_.resize(std::min(tokens_.size(), protocol::kMaxTokenHints));
    std::vector<std::string> hints;
    hints.reserve(tokens_.size());
    for (const std::string& token : tokens_)
      hints.push_back(TokenHash(token).substr(0, protocol::kTokenHintDigits));
    body_ = JsonValue::Object({{"nonce", nonce_}, {"tokens", Join(hints, " ")}}).Line();
  }

  // The request must not outlive the challenge.
  net::HttpRequest RequestTo(const std::string& base_url) const {
    return {"POST", base_url + "/api/v1/proof", {"Content-Type: application/json"}, body_};
  }

  std::optional<Proof> Check(const net::HttpReply& reply) const {
    const auto member = [&](const char* name) { return JsonStringMember(reply.body, name).value_or(""); };
    const protocol::ProofStatement statement{nonce_, member("time_ms"), member("url"), member("pin")};
    const std::string proof = member("proof");
    for (const std::string& token : tokens_) {
      if (statement.SignedWith(TokenHash(token)) == proof) return Proof{token, statement};
    }
    return std::nullopt;
  }

 private:
  std::vector<std::string> tokens_;
  std::string nonce_ = RandomHex(protocol::kProofNonceDigits);
  std::string body_;
};

std::vector<std::string> DeviceTokens(const SavedIdentities& saved) {
  std::vector<std::string> tokens;
  if (!saved.here.token.empty()) tokens.push_back(saved.here.token);
  for (const Identity& identity : saved.elsewhere) tokens.push_back(identity.token);
  return tokens;
}

bool IsPassingFault(const net::HttpReply& reply) {
  return net::ClassOfStatus(reply.status) == net::FailureClass::kRetry;
}

Error TimeNotProved(const net::HttpsClient& client, std::string_view reason, std::string_view fix) {
  return net::Classified(
      net::FailureClass::kBlocked,
      Format("nothing was sent: by this device's clock the certificate of {} is not yet valid, and the "
             "server cannot prove the time, since {}; set the clock, or {}",
             client.base_url(), reason, fix));
}

// Whoever has the key of an expired certificate can answer this request. Without a token's hash they can only
// pass it on to a real server, whose time then shows that their certificate has expired. They could also hold
// the reply back, so the whole wait for it is added to that time.
Result<Nanos> AskTime(net::HttpsClient undated, const std::vector<std::string>& tokens) {
  const Challenge challenge(tokens);
  const net::HttpRequest request = challenge.RequestTo(undated.base_url());
  const Nanos asked = BootNow();
  const net::HttpReply reply = JB_TRY(undated.Send(request));
  if (IsPassingFault(reply)) return net::UnexpectedReply(request, reply);
  if (reply.status != 200) {
    return TimeNotProved(undated, Format("it answered {} to POST /api/v1/proof", reply.status),
                         "upgrade the server, and let any proxy pass that route");
  }
  const std::optional<Proof> proof = challenge.Check(reply);
  const auto time_ms = proof ? ParseNumber<int64_t>(proof->statement.time_ms) : std::nullopt;
  if (!time_ms || *time_ms < 0 || *time_ms > INT64_MAX / 2 / kMillisecond) {
    return TimeNotProved(undated, "it knows none of this device's tokens",
                         "run jankbox enrol with that server's device.conf");
  }
  return *time_ms * kMillisecond + BootNow() - asked;
}

}  // namespace

std::vector<std::string> TokensForTime(const SavedIdentities& saved, const std::string& enrol_token) {
  if (!saved.here.token.empty()) return {saved.here.token};
  std::vector<std::string> tokens = DeviceTokens(saved);
  tokens.resize(std::min(tokens.size(), protocol::kMaxTokenHints - 1));
  if (!enrol_token.empty()) tokens.push_back(enrol_token);
  return tokens;
}

Result<net::HttpReply> SendDespiteClock(net::HttpsClient& client, const net::HttpRequest& request,
                                        const std::vector<std::string>& time_tokens) {
  Result<net::HttpReply> reply = client.Send(request);
  if (reply || !client.certificate_is_early() || time_tokens.empty()) return reply;
  client.AdvanceClockTo(JB_TRY(AskTime(client.IgnoringDates(), time_tokens)));
  return client.Send(request);
}

Result<Identity> IdentityForServer(net::HttpsClient& client, const SavedIdentities& saved,
                                   const std::vector<std::string>& time_tokens) {
  std::vector<std::string> tokens = DeviceTokens(saved);
  if (tokens.empty()) return Identity{};
  const Challenge challenge(std::move(tokens));
  const net::HttpRequest request = challenge.RequestTo(client.base_url());
  const net::HttpReply reply = JB_TRY(SendDespiteClock(client, request, time_tokens));
  if (IsPassingFault(reply)) return net::UnexpectedReply(request, reply);
  // Where the route is not served, only the URL tells who the server is.
  if (reply.status != 200) return saved.here;
  // Some other page must not be taken for a server that has forgotten the device.
  if (!JsonStringMember(reply.body, "proof")) return net::UnexpectedReply(request, reply);

  const std::optional<Proof> proof = challenge.Check(reply);
  if (!proof) return Identity{};
  if (proof->token == saved.here.token) return saved.here;
  // A token follows the device to a new URL only if the proof was made there, and not fetched from elsewhere.
  const bool made_here = proof->statement.url == client.base_url() ||
                         (!client.server_pin().empty() && proof->statement.pin == client.server_pin());
  for (const Identity& identity : saved.elsewhere) {
    if (made_here && identity.token == proof->token) return identity;
  }
  return Identity{};
}

}  // namespace jankbox::uploader
