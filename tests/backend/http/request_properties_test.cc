#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "analysis/fleet/request.h"
#include "backend/api/router.h"
#include "backend/api/session_cookie.h"
#include "backend/http/address.h"
#include "backend/ingest/tus.h"
#include "backend/objects/s3/location.h"
#include "base/crypto/digest.h"
#include "base/text.h"
#include "protocol/checkin.h"
#include "tests/support/results.h"

namespace jankbox::backend {
namespace {

// Letters that mean something in one syntax or another.
std::string AwkwardText() {
  const auto piece =
      rc::gen::element<std::string>("a", "é", " ", "+", "%41", "&", "=", "?", "\"", "\\", "\n");
  return Join(*rc::gen::scale(0.2, rc::gen::container<std::vector<std::string>>(piece)), "");
}

std::string PlainWord() { return Format("w{}", *rc::gen::arbitrary<uint16_t>()); }

RC_GTEST_PROP(RequestParsers, AQueryComesBack, ()) {
  const std::map<std::string, std::string> sent = {{AwkwardText(), AwkwardText()},
                                                   {PlainWord(), AwkwardText()}};
  std::string query;
  for (const auto& [name, value] : sent)
    query += Format("{}={}&", PercentEncoded(name), PercentEncoded(value));
  RC_ASSERT(ParseQuery(query) == sent);
}

RC_GTEST_PROP(RequestParsers, TusMetadataComesBack, (const std::string& first, const std::string& second)) {
  const std::map<std::string, std::string> sent = {{"a", first}, {"b", second}};
  RC_ASSERT(Must(ParseTusMetadata(Format("a {}, b {}", Base64(first), Base64(second)))) == sent);
}

RC_GTEST_PROP(RequestParsers, OnlyOurCookieIsTheSession, ()) {
  const std::string secret = PlainWord();
  Request request;
  request.headers["cookie"] =
      Format("{}__Host-jankbox=x; __Host-jankbox={}; {}", PlainWord(), secret, AwkwardText());
  RC_ASSERT(SessionOf(request) == secret);
}

RC_GTEST_PROP(RequestParsers, AServersUrlComesBack, (uint8_t number)) {
  const Address sent{
      *rc::gen::element(PlainWord(), Format("10.0.0.{}", number), Format("fd00::{:x}", number)),
      *rc::gen::nonZero<uint16_t>()};
  const Address read = Must(ParseServerUrl(sent.Url()));
  RC_ASSERT(read.host == sent.host && read.port == sent.port);
}

RC_GTEST_PROP(RequestParsers, AStoresUrlComesBack, ()) {
  const S3Location sent{.endpoint = "https://" + PlainWord(),
                        .region = PlainWord(),
                        .bucket = PlainWord(),
                        .prefix = PlainWord() + "/",
                        .credentials_file = "/" + AwkwardText(),
                        .ca_file = "/" + AwkwardText()};
  const S3Location read = Must(ParseS3Url(sent.Url()));
  RC_ASSERT(read.Name() == sent.Name() && read.region == sent.region);
  RC_ASSERT(read.credentials_file == sent.credentials_file && read.ca_file == sent.ca_file);
}

RC_GTEST_PROP(RequestParsers, AMomentComesBack, (uint32_t seconds, uint8_t hours)) {
  const Nanos wall = seconds * kSecond;
  RC_ASSERT(Must(fleet::ParseTimestamp(fleet::FormatTimestamp(wall), 0)) == wall);
  RC_ASSERT(Must(fleet::ParseTimestamp(Format("{}h", hours), wall + hours * kHour)) == wall);
}

RC_GTEST_PROP(RequestParsers, ACheckinAndItsReplyComeBack, (uint32_t count, bool paused)) {
  protocol::Health health{
      .version = PlainWord(), .build = AwkwardText(), .wall = count * kSecond, .paused = paused};
  health.thresholds = {{"jank", Nanos{count}}, {"freeze", std::nullopt}};
  health.periods = {{.id = PlainWord(), .recorded = count * kMillisecond}};
  health.periods[0].apps[AwkwardText()].frames = count;
  RC_ASSERT(wire::Encode(Must(protocol::ParseCheckin(protocol::EncodeCheckin(health)))) ==
            wire::Encode(health));

  protocol::CheckinReply reply{.settings_version = count, .device = PlainWord()};
  reply.settings[PlainWord()] = AwkwardText();
  reply.captures.push_back({PlainWord(), AwkwardText()});
  RC_ASSERT(wire::Encode(Must(protocol::ParseReply(protocol::ReplyAsJson(reply).Line()))) ==
            wire::Encode(reply));
}

}  // namespace
}  // namespace jankbox::backend
