#include "backend/http/http_wire.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <limits>

#include "base/text.h"

namespace jankbox::backend {
namespace {

namespace http = boost::beast::http;
using ErrorCode = boost::system::error_code;
using Text = boost::beast::string_view;

std::string_view ViewOf(Text text) { return {text.data(), text.size()}; }

Response NotHttp(const std::string& cause) {
  return ErrorResponse(400, "this is not an HTTP/1.1 request: " + cause);
}

}  // namespace

class RequestParser::Events : public http::basic_parser<true> {
 public:
  Events() {
    // RequestParser counts the header itself, since Beast counts only what one call is given. A body is read
    // only into a sink, and each sink has its own limit.
    header_limit(std::numeric_limits<uint32_t>::max());
    body_limit(std::numeric_limits<uint64_t>::max());
  }

  // Returns how many bytes the parser consumed.
  size_t Take(std::string_view bytes, ErrorCode& error) {
    const size_t taken =
        bytes.empty() ? 0 : put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
    if (error == http::error::need_more) error.clear();
    return taken;
  }

  Request request;
  std::string* body = nullptr;

 private:
  void on_request_impl(http::verb, Text method, Text target, int, ErrorCode&) override {
    request.method = ViewOf(method);
    request.path = ViewOf(target.substr(0, target.find('?')));
    if (request.path.size() < target.size()) request.query = ViewOf(target.substr(request.path.size() + 1));
  }

  void on_field_impl(http::field, Text name, Text value, ErrorCode&) override {
    if (body != nullptr) return;  // A trailer.
    std::string& joined = request.headers[Lowercase(ViewOf(name))];
    if (!joined.empty()) joined += ',';
    joined += ViewOf(value);
  }

  size_t on_body_impl(Text piece, ErrorCode&) override {
    body->append(ViewOf(piece));
    return piece.size();
  }

  size_t on_chunk_body_impl(uint64_t, Text piece, ErrorCode& error) override {
    return on_body_impl(piece, error);
  }

  void on_response_impl(int, Text, int, ErrorCode&) override {}
  void on_header_impl(ErrorCode&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, ErrorCode&) override {}
  void on_chunk_header_impl(uint64_t, Text, ErrorCode&) override {}
  void on_finish_impl(ErrorCode&) override {}
};

RequestParser::RequestParser() : events_(std::make_unique<Events>()) {}
RequestParser::~RequestParser() = default;

bool RequestParser::has_begun() const { return events_->got_some(); }
bool RequestParser::has_header() const { return events_->is_header_done(); }
bool RequestParser::is_done() const { return events_->is_done(); }
const Request& RequestParser::request() const { return events_->request; }
bool RequestParser::keep_alive() const { return events_->keep_alive(); }

std::optional<Response> RequestParser::ParseHeader(std::string& input) {
  ErrorCode error;
  const size_t taken =
      events_->Take(std::string_view(input).substr(0, kMaxHeaderBytes - header_bytes_), error);
  input.erase(0, taken);
  header_bytes_ += taken;
  if (error) return NotHttp(error.message());
  if (!has_header() && header_bytes_ + input.size() >= kMaxHeaderBytes) {
    return ErrorResponse(431, Format("a header may have at most {}", FormatSize(kMaxHeaderBytes)));
  }
  // Beast would treat this as a request with no body. A proxy might disagree, which allows request smuggling.
  if (has_header() && !events_->chunked() && request().headers.contains("transfer-encoding")) {
    return NotHttp("its Transfer-Encoding is not chunked");
  }
  return std::nullopt;
}

std::optional<Response> RequestParser::ParseBody(std::string& input, std::string& body) {
  events_->body = &body;
  ErrorCode error;
  std::string_view rest = input;
  for (size_t taken = 1; taken > 0 && !error && !is_done(); rest.remove_prefix(taken)) {
    taken = events_->Take(rest, error);
  }
  input.erase(0, input.size() - rest.size());
  if (error) return NotHttp(error.message());
  if (!is_done() && input.size() > kMaxHeaderBytes) return NotHttp("a chunk's header or trailer is too long");
  return std::nullopt;
}

std::string ResponseHeader(const Response& response, bool keep_alive) {
  std::string text =
      Format("HTTP/1.1 {} {}\r\nDate: {}\r\n", response.status,
             ViewOf(http::obsolete_reason(http::int_to_status(response.status))), HttpDate(WallNow()));
  for (auto [name, value] : response.headers) {
    std::erase_if(value, [](char byte) { return byte == '\r' || byte == '\n' || byte == '\0'; });
    text += Format("{}: {}\r\n", name, value);
  }
  if (response.status != 101 && response.status != 204 && response.status != 304) {
    text += Format("Content-Length: {}\r\n", response.stream ? response.stream_size : response.body.size());
  }
  return text + (keep_alive ? "\r\n" : "Connection: close\r\n\r\n");
}

}  // namespace jankbox::backend
