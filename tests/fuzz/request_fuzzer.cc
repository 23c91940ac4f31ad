// Any bytes as the parts of a request that our own code parses, as a check-in and its reply, and as a
// server's or a store's URL. What is accepted must read the same once it has been written again.
#include <cstdlib>
#include <string>

#include "analysis/fleet/request.h"
#include "backend/api/router.h"
#include "backend/api/session_cookie.h"
#include "backend/http/address.h"
#include "backend/ingest/tus.h"
#include "backend/objects/s3/location.h"
#include "base/text.h"
#include "protocol/checkin.h"

namespace jankbox::backend {
namespace {

// No fuzzer would find the members' names, so the bytes stand in for the @.
constexpr std::string_view kCheckinShapes[] = {
    R"({"version":"1","build":"@"})",
    R"({"version":"1","wall_ms":@})",
    R"({"version":"1","thresholds_ns":{"jank":@}})",
    R"({"version":"1","spool":{"lost":{@}}})",
    R"({"version":"1","lineage":[@]})",
    R"({"version":"1","periods":[{"id":"a","recorded_ms":@}]})",
    R"({"version":"1","periods":[{"id":"a","apps":{"@":{"frames":1}}}]})",
    R"({"device":"a","settings":{"pool.size":@}})",
    R"({"device":"a","captures":[{"id":"@"}]})"};

template <class Parser, class Writer>
void CheckRewriting(const std::string& text, Parser parse, Writer write) {
  const auto value = parse(text);
  if (!value) {
    if (value.error().message.find_first_of("\n\r\x1b") != std::string::npos) std::abort();
    return;
  }
  const std::string written = write(*value);
  const auto again = parse(written);
  if (!again || write(*again) != written) std::abort();
}

void ReadAsCheckin(const std::string& text) {
  CheckRewriting(text, protocol::ParseCheckin, protocol::EncodeCheckin);
  CheckRewriting(text, protocol::ParseReply, [](const auto& reply) { return ReplyAsJson(reply).Line(); });
}

void ReadAsRequest(const std::string& bytes) {
  for (const auto& [name, value] : ParseQuery(bytes)) {
    if (ValidUtf8(name) != name || ValidUtf8(value) != value) std::abort();
  }
  (void)ParseTusMetadata(bytes);
  const Request request{.method = "POST", .headers = {{"cookie", "a=b; __Host-jankbox=x" + bytes}}};
  if (!LacksCsrfToken(request)) std::abort();

  const auto only = [&](std::string_view wanted) {
    return
        [&, wanted](const std::string& name) { return name == wanted ? std::optional(bytes) : std::nullopt; };
  };
  for (const char* name : {"cause", "until"}) (void)fleet::ParseFilter(only(name), kDay);
  (void)fleet::ParsePage(only("limit"));
  const auto parse_moment = [](const std::string& text) { return fleet::ParseTimestamp(text, kDay); };
  for (const char* start : {"", "2026-01-", "2026-01-01T"})
    CheckRewriting(start + bytes, parse_moment, fleet::FormatTimestamp);
}

void ReadAsUrl(const std::string& bytes) {
  const auto url_of = [](const auto& place) { return place.Url(); };
  CheckRewriting("https://" + bytes, ParseServerUrl, url_of);
  CheckRewriting("[::1" + bytes, ParseListenAddress, [](const Address& address) { return address.Text(); });
  for (const char* start : {"s3://", "s3://a?endpoint=https://h&ca=/"})
    CheckRewriting(start + bytes, ParseS3Url, url_of);
}

}  // namespace
}  // namespace jankbox::backend

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace jankbox::backend;
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  ReadAsRequest(bytes);
  ReadAsUrl(bytes);
  ReadAsCheckin(bytes);
  if (size > 0) {
    std::string shape(kCheckinShapes[data[0] % std::size(kCheckinShapes)]);
    ReadAsCheckin(shape.replace(shape.find('@'), 1, bytes.substr(1)));
  }
  return 0;
}
