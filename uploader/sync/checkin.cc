#include "uploader/sync/checkin.h"

#include "base/memory_file.h"
#include "base/packet_socket.h"
#include "net/failure.h"
#include "protocol/checkin.h"

namespace jankbox::uploader {
namespace {

// Leaves the periods that do not fit to a later check-in.
std::string EncodeWhatFits(protocol::Health& health) {
  for (;; health.periods.pop_back()) {
    std::string body = protocol::EncodeCheckin(health);
    if (body.size() <= protocol::kMaxCheckinBytes || health.periods.size() <= 1) return body;
  }
}

Result<protocol::CheckinReply> ReadCheckinReply(const net::HttpRequest& request, const net::HttpReply& answer,
                                                const protocol::Health& sent) {
  if (answer.status != 200) return net::UnexpectedReply(request, answer);
  auto reply = protocol::ParseReply(answer.body);
  if (reply && wire::Encode(*reply).size() > kMaxPacketBytes / 4) reply = Fail("it is too long");
  if (!reply) {
    return net::Classified(
        net::FailureClass::kBlocked,
        Format("cannot use the answer to {}: {}; check that upload.url is a jankbox server's", request.url,
               reply.error().message));
  }
  // Skip the first period, which is still open and has grown since it was sent.
  for (size_t at = 1; at < sent.periods.size(); ++at) reply->counted_periods.push_back(sent.periods[at].id);
  return reply;
}

}  // namespace

std::optional<protocol::Health> ReadAgentHealth() {
  if (!IsFixedMemoryFile(protocol::HelperFd::kHealth, 1)) return std::nullopt;
  const auto encoded = Mapping::ReadWholeFile(protocol::HelperFd::kHealth);
  return encoded ? wire::Decode<protocol::Health>(encoded->bytes()) : std::nullopt;
}

Result<Result<protocol::CheckinReply>> CheckIn(DeviceSession& session, protocol::Health health) {
  const std::string body = EncodeWhatFits(health);
  const net::HttpRequest request{"POST", session.Url("checkin"), {"Content-Type: application/json"}, body};
  const net::HttpReply answer = JB_TRY(session.Send(request));
  return ReadCheckinReply(request, answer, health);
}

}  // namespace jankbox::uploader
