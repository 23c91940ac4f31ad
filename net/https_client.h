// Requests to one server over verified TLS, on one connection while it lasts. It follows no redirect.
// One thread uses it, and the process must ignore SIGPIPE.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_link.h"
#include "base/clock.h"
#include "base/result.h"
#include "net/trust.h"

namespace jankbox::net {

struct HttpRequest {
  std::string method;
  std::string url;
  std::vector<std::string> headers;  // "Name: value"
  std::string_view body;
  // If it is set, it takes the body of a 200 reply, of any length. False ends the transfer.
  std::function<bool(std::string_view piece)> sink;
  // If it is set, the request asks to switch to this protocol, on a connection of its own.
  std::string upgrade;
};

struct HttpReply {
  int status = 0;
  std::map<std::string, std::string> headers;  // Names are in lower case.
  std::string body;
  std::shared_ptr<ByteLink> link;  // Set when the server has agreed to an upgrade.

  std::string Header(const std::string& name) const;
};

// Nothing, if the text is no date.
std::optional<Nanos> ParseHttpDate(const std::string& text);

// The classified error for a reply whose status the request did not expect.
Error UnexpectedReply(const HttpRequest& request, const HttpReply& reply);

class HttpsClient {
 public:
  // A request fails once it has made no progress for `stall_timeout`, however long it has run.
  HttpsClient(std::string base_url, Trust trust, Nanos stall_timeout);

  const std::string& base_url() const { return base_url_; }
  // What the last reply asked for, clamped; zero if it asked for nothing.
  Nanos retry_after() const { return retry_after_; }
  // Whether the last request failed over the server's certificate.
  bool refused_certificate() const { return refused_certificate_; }
  // The wall time at which the server's certificate expires, if a handshake has shown it.
  std::optional<Nanos> certificate_expiry() const { return certificate_expiry_; }

  // Any status is a reply. Errors are classified as in failure.h.
  Result<HttpReply> Send(const HttpRequest& request);

 private:
  Result<HttpReply> Upgrade(const HttpRequest& request);
  bool ConfigureConnection();
  bool UsesProxy() const;
  Error TransferError(int code, std::string_view detail) const;
  Error TunnelError(long status) const;

  std::string base_url_;
  Trust trust_;
  Nanos stall_timeout_;
  Nanos retry_after_ = 0;
  bool refused_certificate_ = false;
  std::optional<Nanos> certificate_expiry_;
  std::set<int> sockets_;  // Every descriptor that libcurl has connected with.
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace jankbox::net
