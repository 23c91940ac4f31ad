#include "replay/dual/device/dial.h"

#include "base/json/json.h"
#include "base/text.h"
#include "protocol/dual_messages.h"
#include "uploader/folder.h"
#include "uploader/sync/device_session.h"

namespace jankbox::replay {

// Asks the server for a dual run, with the credentials and trust settings of uploads. Nothing of the run is
// sent yet: the server learns only the build id.
DialedLink DialServer(const config::Settings& settings, const net::Trust& trust, const std::string& build_id,
                      bool verify) {
  JB_TRY(uploader::MakeUploaderFolder(settings));
  uploader::DeviceSession session(settings, trust);
  const net::HttpRequest request{.method = "GET",
                                 .url = session.Url(Format("dual/{}{}", build_id, verify ? "?verify=1" : "")),
                                 .upgrade = protocol::kDualProtocol};
  const net::HttpReply reply = JB_TRY(session.Send(request));
  if (reply.link) return reply.link;
  if (const auto reason = JsonStringMember(reply.body, "error"))
    return Fail("the server refused: {}", Printable(Truncated(*reason, 300)));
  return net::UnexpectedReply(request, reply);
}

}  // namespace jankbox::replay
