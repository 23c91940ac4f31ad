// HTTP/1.1's syntax, with no I/O.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backend/http/http.h"
#include "base/units.h"

namespace jankbox::backend {

// One request, from bytes that anyone may have sent.
class RequestParser {
 public:
  static constexpr size_t kMaxHeaderBytes = 8 * kKiB;

  RequestParser();
  ~RequestParser();

  // Each removes what it has understood from the front of `input`, and refuses what is malformed.
  std::optional<Response> ParseHeader(std::string& input);
  std::optional<Response> ParseBody(std::string& input, std::string& body);

  bool has_begun() const;
  bool has_header() const;
  bool is_done() const;
  // These need the header.
  const Request& request() const;
  bool keep_alive() const;

 private:
  class Events;
  std::unique_ptr<Events> events_;
  size_t header_bytes_ = 0;
};

// The status line and the header. The length is the stream's, if there is one.
std::string ResponseHeader(const Response& response, bool keep_alive);

}  // namespace jankbox::backend
