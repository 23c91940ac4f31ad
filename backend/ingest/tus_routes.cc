#include "backend/ingest/tus_routes.h"

#include "backend/ingest/ingest.h"
#include "backend/ingest/tus_headers.h"
#include "backend/ingest/tus_patch.h"
#include "backend/ingest/upload_quota.h"
#include "base/crypto/digest.h"
#include "base/random.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

bool IsLowerHexOfLength(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Result<Answer> TusCapabilities(const Call& call) {
  return Response{204,
                  {{"Tus-Version", kTusVersion},
                   {"Tus-Extension", "creation,checksum,expiration,termination"},
                   {"Tus-Checksum-Algorithm", Checksum::kAlgorithms},
                   {"Tus-Max-Size", std::to_string(call.services.max_bundle_size)}}};
}

Result<Answer> CreateUpload(const Call& call) {
  const Services& services = call.services;
  const Request& request = call.request;
  const std::string& device = call.caller.id;
  const auto length = ParseNumber<uint64_t>(request.Header("upload-length"));
  if (!length) return Refusal(400, "Upload-Length must be a number of bytes");
  if (*length > services.max_bundle_size) {
    return Refusal(413, Format("a bundle may have at most {}", FormatSize(services.max_bundle_size)));
  }
  if (*length == 0) return Refusal(422, "an empty file is not a bundle");
  auto metadata = ParseTusMetadata(request.Header("upload-metadata"));
  if (!metadata) return Refusal(400, metadata.error().message);
  const Upload upload{.id = RandomHex(32),
                      .device = device,
                      .bundle_id = (*metadata)["id"],
                      .sha256 = (*metadata)["sha256"],
                      .metadata = request.Header("upload-metadata"),
                      .length = *length,
                      .expires = services.wall_now() + services.upload_lifetime};
  // Both become part of a key in the store.
  if (!IsLowerHexOfLength(upload.bundle_id, 32) || !IsLowerHexOfLength(upload.sha256, 64)) {
    return Refusal(400,
                   "Upload-Metadata needs the bundle's id and sha256, as 32 and 64 lower-case hex digits");
  }
  const auto stored = JB_TRY(FindReceipt(services.catalog, device, upload.bundle_id));
  if (stored && stored->sha256 != upload.sha256) return Refusal(422, IdTakenReason(upload.bundle_id));
  if (!JB_TRY(AddUploadWithinQuota(services, upload))) {
    return TryLater(
        429,
        Format("a device may have {} unfinished uploads; finish or delete one", services.max_open_uploads),
        kMinute);
  }
  // Relative to the request's own path, so that it holds behind a proxy that adds a prefix.
  const std::string location = request.path.ends_with('/') ? upload.id : "uploads/" + upload.id;
  return Response{201, {{"Location", location}, {"Upload-Expires", HttpDate(upload.expires)}}};
}

Result<Answer> DescribeUpload(const Call&, const Upload& upload) {
  return Response{200,
                  {{"Upload-Offset", std::to_string(upload.offset)},
                   {"Upload-Length", std::to_string(upload.length)},
                   {"Upload-Metadata", upload.metadata},
                   {"Upload-Expires", HttpDate(upload.expires)},
                   {"Cache-Control", "no-store"}}};
}

Result<Answer> PatchUpload(const Call& call, const Upload& upload) {
  return BeginPatch(call.services, upload, call.request);
}

Result<Answer> DeleteUpload(const Call& call, const Upload& upload) {
  JB_TRY(DiscardUpload(call.services, upload.id));
  return Response{204};
}

using TusHandler = std::function<Result<Answer>(const Call&)>;

TusHandler OnOwnUpload(Result<Answer> (*handle)(const Call&, const Upload&)) {
  return [handle](const Call& call) -> Result<Answer> {
    const auto upload = JB_TRY(FindUpload(call.services.catalog, call.path.at("upload")));
    if (!upload || upload->device != call.caller.id || upload->expires <= call.services.wall_now()) {
      return Refusal(404, "this device has no such upload; create a new one");
    }
    return handle(call, *upload);
  };
}

Response WrongTusVersion() {
  Response response = Refusal(412, Format("send Tus-Resumable: {}", kTusVersion));
  response.headers["Tus-Version"] = kTusVersion;
  return response;
}

// Checks the protocol's version, and puts it on every response.
Route TusRoute(const std::string& method, const std::string& pattern, const TusHandler& handle) {
  return {method, pattern, Role::kDevice, [method, handle](const Call& call) -> Result<Answer> {
            if (method != "OPTIONS" && call.request.Header("tus-resumable") != kTusVersion) {
              return TusResponse(WrongTusVersion());
            }
            auto answer = handle(call);
            if (!answer) return TusResponse(Unavailable(answer.error()));
            if (auto* response = std::get_if<Response>(&*answer)) return TusResponse(std::move(*response));
            return answer;
          }};
}

}  // namespace

Routes TusRoutes() {
  return {TusRoute("OPTIONS", "/api/v1/uploads", TusCapabilities),
          TusRoute("POST", "/api/v1/uploads", CreateUpload),
          TusRoute("HEAD", "/api/v1/uploads/{upload}", OnOwnUpload(DescribeUpload)),
          TusRoute("PATCH", "/api/v1/uploads/{upload}", OnOwnUpload(PatchUpload)),
          TusRoute("DELETE", "/api/v1/uploads/{upload}", OnOwnUpload(DeleteUpload))};
}

}  // namespace jankbox::backend
