#include "net/operator_client.h"

#include <algorithm>
#include <csignal>

#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/json/json.h"
#include "base/private_file.h"
#include "base/text.h"

namespace jankbox::net {
namespace {

constexpr size_t kMaxAnswerBytes = 256 * kMiB;

Result<std::string> ReadOperatorToken(const std::string& token_file) {
  const char* variable = getenv(kTokenVariable);
  if (token_file.empty() && variable == nullptr) {
    return FailUsage("give an operator's token with --token-file or {}; `jankbox-server tokens` makes one",
                     kTokenVariable);
  }
  const std::string text = token_file.empty() ? variable : JB_TRY(ReadFile(token_file));
  const std::string token(Trim(WithoutByteOrderMark(text)));
  if (token.empty() ||
      !std::all_of(token.begin(), token.end(), [](unsigned char byte) { return isgraph(byte); })) {
    return Fail("{} does not hold a token; it must have the token and nothing else",
                token_file.empty() ? kTokenVariable : Printable(token_file));
  }
  return token;
}

}  // namespace

Result<OperatorClient> OperatorClient::Open(const config::Settings::Upload& server,
                                            const std::string& token_file) {
  if (server.url.empty())
    return FailUsage("name the server with --url https://HOST:PORT, or with --config device.conf");
  std::string url = server.url;
  while (url.ends_with('/')) url.pop_back();
  if (!Lowercase(url).starts_with("https://"))
    return FailUsage("{} does not start with https://", Quoted(url));
  std::string token = JB_TRY(ReadOperatorToken(token_file));
  signal(SIGPIPE, SIG_IGN);
  return OperatorClient(HttpsClient(url, JB_TRY(LoadTrust(server)), server.timeout), std::move(token));
}

Status OperatorClient::Stream(const std::string& target,
                              const std::function<Status(std::string_view)>& sink) {
  Status sink_status;
  const HttpRequest request{
      .method = "GET",
      .url = Format("{}/api/v1{}", client_.base_url(), target),
      .headers = {"Authorization: Bearer " + token_},
      .sink = [&](std::string_view piece) { return static_cast<bool>(sink_status = sink(piece)); }};
  const Result<HttpReply> reply = client_.Send(request);
  JB_TRY(sink_status);
  if (!reply) return reply.error();
  if (reply->status == 200) return {};
  const std::string reason = Printable(Truncated(
      JsonStringMember(reply->body, "error").value_or("check that the URL is a jankbox server's"), 300));
  return reply->status == 400 ? FailUsage("{}", reason)
                              : Fail("the server answered {}: {}", reply->status, reason);
}

Result<std::string> OperatorClient::Get(const std::string& path,
                                        const std::map<std::string, std::string>& parameters) {
  std::vector<std::string> pairs;
  pairs.reserve(parameters.size());
  for (const auto& [name, value] : parameters) pairs.push_back(Format("{}={}", name, PercentEncoded(value)));
  std::string answer;
  JB_TRY(Stream(Format("{}?{}", path, Join(pairs, "&")), [&](std::string_view piece) -> Status {
    if (answer.append(piece).size() <= kMaxAnswerBytes) return {};
    return Fail("the server's answer is over {}; ask for less", FormatSize(kMaxAnswerBytes));
  }));
  return answer;
}

Status OperatorClient::Download(const std::string& device, const std::string& id, const std::string& sha256,
                                const std::string& file) {
  DraftFile draft = JB_TRY(MakePrivateDraft(ParentFolder(file)));
  Sha256 hash;
  JB_TRY(Stream(Format("/devices/{}/bundles/{}/download", PercentEncoded(device), PercentEncoded(id)),
                [&](std::string_view piece) {
                  hash.Add(piece);
                  return draft.Append(piece);
                }));
  if (Hex(hash.Finish()) != sha256)
    return Fail("the bundle {} arrived with the wrong SHA-256; check the server's store", Printable(id));
  return draft.Commit(file);
}

}  // namespace jankbox::net
