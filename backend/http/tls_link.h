// A connection that has left HTTP by an upgrade.
#pragma once

#include <string>
#include <utility>

#include "backend/http/tls.h"
#include "base/byte_link.h"

namespace jankbox::backend {

class TlsLink : public ByteLink {
 public:
  // `unread` came in with the request.
  TlsLink(TlsSession& tls, int socket, std::string unread)
      : tls_(tls), socket_(socket), unread_(std::move(unread)) {}

  int fd() const override { return socket_; }

  Result<bool> Read(std::string& input) override {
    if (!unread_.empty()) {
      input += std::exchange(unread_, {});
      return true;
    }
    const Io outcome = tls_.Read(input);
    if (outcome == Io::kClosed) return Closed();
    return outcome == Io::kDone;
  }

  Status Write(std::string_view& output) override {
    return tls_.Write(output) == Io::kClosed ? Closed() : Status();
  }

 private:
  static Error Closed() { return Fail("the connection has ended"); }

  TlsSession& tls_;
  int socket_;
  std::string unread_;
};

}  // namespace jankbox::backend
