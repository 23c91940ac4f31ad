#include "uploader/sync/delivery.h"

#include "base/json/json.h"
#include "net/failure.h"

namespace jankbox::uploader {
namespace {

Result<bool> HasReceipt(DeviceSession& session, const std::string& id, const std::string& sha256) {
  const net::HttpRequest request{.method = "GET", .url = session.Url("receipts/" + id)};
  const net::HttpReply reply = JB_TRY(session.Send(request));
  if (reply.status == 404) return false;
  const auto stored = JsonStringMember(reply.body, "sha256");
  if (reply.status != 200 || !stored) return net::UnexpectedReply(request, reply);
  if (*stored == sha256) return true;
  return net::Classified(net::FailureClass::kRefused,
                         Format("the server holds different content under the id {} from this device", id));
}

}  // namespace

Status Deliver(DeviceSession& session, const std::string& id, const std::string& sha256, TusUpload upload) {
  upload.metadata = {{"filename", id + ".tar"}, {"id", id}, {"sha256", sha256}};
  if (JB_TRY(session.IsPlainTus())) return SendByTus(session, session.base_url(), upload);
  // Asking first recovers from a lost last reply, even after the upload itself has expired.
  if (JB_TRY(HasReceipt(session, id, sha256))) return {};
  JB_TRY(SendByTus(session, session.Url("uploads"), upload));
  if (JB_TRY(HasReceipt(session, id, sha256))) return {};
  return Fail("the server took all of {} but has no receipt for it; check the server's log", id);
}

}  // namespace jankbox::uploader
