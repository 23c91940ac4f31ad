#include "net/upgraded_link.h"

#include <curl/curl.h>
#include <poll.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "base/version.h"

namespace jankbox::net {
namespace {

constexpr size_t kLongestUpgradeReply = 64 << 10;
constexpr int kSwitchingProtocols = 101;

class CurlLink : public ByteLink {
 public:
  explicit CurlLink(CurlHandle curl) : curl_(std::move(curl)) {
    curl_easy_getinfo(curl_.get(), CURLINFO_ACTIVESOCKET, &socket_);
  }

  int fd() const override { return socket_; }
  void PutBack(std::string bytes) { unread_ = std::move(bytes); }

  Result<bool> Read(std::string& input) override {
    if (!unread_.empty()) {
      input += std::exchange(unread_, {});
      return true;
    }
    char record[CURL_MAX_WRITE_SIZE];
    size_t size = 0;
    const CURLcode code = curl_easy_recv(curl_.get(), record, sizeof record, &size);
    if (code == CURLE_AGAIN) return false;
    if (code != CURLE_OK || size == 0) return ConnectionLost();
    input.append(record, size);
    return true;
  }

  Status Write(std::string_view& output) override {
    size_t size = 0;
    const CURLcode code = curl_easy_send(curl_.get(), output.data(), output.size(), &size);
    if (code != CURLE_OK && code != CURLE_AGAIN) return ConnectionLost();
    output.remove_prefix(size);
    return {};
  }

 private:
  static Error ConnectionLost() { return Fail("the connection to the server was lost"); }

  CurlHandle curl_;
  curl_socket_t socket_ = CURL_SOCKET_BAD;
  std::string unread_;
};

std::string UpgradeRequestText(const HttpRequest& request) {
  const std::string_view rest = std::string_view(request.url).substr(std::string_view("https://").size());
  const size_t slash = std::min(rest.find('/'), rest.size());
  std::string text =
      Format("{} {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: jankbox/{}\r\nConnection: Upgrade\r\nUpgrade: {}\r\n",
             request.method, rest.substr(slash), rest.substr(0, slash), Version(), request.upgrade);
  for (const std::string& header : request.headers) text += header + "\r\n";
  return text + "\r\n";
}

HttpReply ParseReplyHeader(std::string_view header) {
  HttpReply reply;
  const std::vector<std::string_view> lines = Split(header, '\n');
  if (const auto words = Words(lines.front()); words.size() > 1)
    reply.status = ParseNumber<int>(words[1]).value_or(0);
  for (const std::string_view line : lines) {
    if (const size_t colon = line.find(':'); colon != std::string_view::npos)
      reply.headers[Lowercase(line.substr(0, colon))] = Trim(line.substr(colon + 1));
  }
  return reply;
}

Status AwaitLink(const ByteLink& link, int16_t events, Nanos deadline) {
  pollfd watched{link.fd(), events, 0};
  if (poll(&watched, 1, MillisecondsUntil(deadline)) == 0)
    return Fail("the server did not answer in time; check the network, or raise upload.timeout");
  return {};
}

Status ReadMoreOfReply(ByteLink& link, std::string& input, Nanos deadline) {
  if (input.size() > kLongestUpgradeReply) return Fail("the reply is too long to be a jankbox server's");
  while (!JB_TRY(link.Read(input))) JB_TRY(AwaitLink(link, POLLIN, deadline));
  return {};
}

}  // namespace

Result<HttpReply> RequestUpgrade(CurlHandle connected, const HttpRequest& request, Nanos timeout) {
  const Nanos deadline = MonoNow() + timeout;
  const auto link = std::make_shared<CurlLink>(std::move(connected));
  const std::string text = UpgradeRequestText(request);
  for (std::string_view unsent = text; !unsent.empty();) {
    JB_TRY(AwaitLink(*link, POLLOUT, deadline));
    JB_TRY(link->Write(unsent));
  }

  constexpr std::string_view kBlankLine = "\r\n\r\n";
  std::string input;
  while (input.find(kBlankLine) == std::string::npos) JB_TRY(ReadMoreOfReply(*link, input, deadline));
  const size_t header_size = input.find(kBlankLine) + kBlankLine.size();
  HttpReply reply = ParseReplyHeader(std::string_view(input).substr(0, header_size));
  input.erase(0, header_size);
  if (reply.status == kSwitchingProtocols) {
    link->PutBack(std::move(input));
    reply.link = link;
    return reply;
  }
  // The body only explains the status, so do not wait for a body that has no Content-Length.
  const size_t body_size = ParseNumber<size_t>(reply.Header("content-length")).value_or(0);
  while (input.size() < body_size) JB_TRY(ReadMoreOfReply(*link, input, deadline));
  reply.body = std::move(input);
  return reply;
}

}  // namespace jankbox::net
