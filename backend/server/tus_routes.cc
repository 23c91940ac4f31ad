#include "backend/server/tus_routes.h"

#include "backend/server/ingest.h"
#include "backend/server/tus_headers.h"
#include "backend/server/tus_patch.h"
#include "base/crypto/checksum.h"
#include "base/random.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

bool IsLowerHexOfLength(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Response TusCapabilities(const Services& services) {
  return {204,
          {{"Tus-Version", kTusVersion},
           {"Tus-Extension", "creation,checksum,expiration,termination"},
           {"Tus-Checksum-Algorithm", Checksum::kAlgorithms},
           {"Tus-Max-Size", std::to_string(services.max_bundle_size)}}};
}

Result<Response> CreateUpload(const Services& services, const std::string& device, const Request& request) {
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
  const auto stored = JB_TRY(services.catalog.FindBundle(device, upload.bundle_id));
  if (stored && stored->sha256 != upload.sha256) return Refusal(422, IdTakenReason(upload.bundle_id));
  JB_TRY(services.catalog.AddUpload(upload));
  // Relative to the request's own path, so that it holds behind a proxy that adds a prefix.
  const std::string location = request.path.ends_with('/') ? upload.id : "uploads/" + upload.id;
  return Response{201, {{"Location", location}, {"Upload-Expires", HttpDate(upload.expires)}}};
}

Response DescribeUpload(const Upload& upload) {
  return {200,
          {{"Upload-Offset", std::to_string(upload.offset)},
           {"Upload-Length", std::to_string(upload.length)},
           {"Upload-Metadata", upload.metadata},
           {"Upload-Expires", HttpDate(upload.expires)},
           {"Cache-Control", "no-store"}}};
}

Result<Answer> DispatchTus(const Services& services, const std::string& device, const std::string& upload_id,
                           const Request& request) {
  const std::string overridden = request.Header("x-http-method-override");
  const std::string& method = overridden.empty() ? request.method : overridden;
  if (method == "OPTIONS") return TusCapabilities(services);
  if (request.Header("tus-resumable") != kTusVersion) {
    Response response = Refusal(412, Format("send Tus-Resumable: {}", kTusVersion));
    response.headers["Tus-Version"] = kTusVersion;
    return response;
  }
  if (upload_id.empty()) {
    return method == "POST" ? JB_TRY(CreateUpload(services, device, request)) : WrongMethod("OPTIONS, POST");
  }
  const auto upload = JB_TRY(services.catalog.FindUpload(upload_id));
  if (!upload || upload->device != device || upload->expires <= services.wall_now()) {
    return Refusal(404, "this device has no such upload; create a new one");
  }
  if (method == "HEAD") return DescribeUpload(*upload);
  if (method == "PATCH") return BeginPatch(services, *upload, request);
  if (method != "DELETE") return WrongMethod("OPTIONS, HEAD, PATCH, DELETE");
  JB_TRY(DiscardUpload(services, upload_id));
  return Response{204};
}

}  // namespace

Answer AnswerTus(const Services& services, const std::string& device, const std::string& upload_id,
                 const Request& request) {
  auto answer = DispatchTus(services, device, upload_id, request);
  if (!answer) return TusResponse(Unavailable(answer.error()));
  if (auto* response = std::get_if<Response>(&*answer)) return TusResponse(std::move(*response));
  return std::move(*answer);
}

}  // namespace jankbox::backend
