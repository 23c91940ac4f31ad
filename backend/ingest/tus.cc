#include "backend/ingest/tus.h"

#include "backend/ingest/ingest.h"
#include "base/crypto/digest.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

constexpr const char* kTusVersion = "1.0.0";
constexpr int kChecksumMismatch = 460;
constexpr Counter kReceivedBytes{"jankbox_upload_received_bytes_total",
                                 "Bytes of uploads that have arrived, kept or not."};

Response TusResponse(Response response) {
  response.headers["Tus-Resumable"] = kTusVersion;
  return response;
}

struct ExpectedChecksum {
  Checksum running;
  std::string digest;
};

Result<std::optional<ExpectedChecksum>> ParseChecksum(std::string_view header) {
  if (header.empty()) return std::optional<ExpectedChecksum>();
  const std::vector<std::string_view> words = Words(header);
  const auto digest = words.size() == 2 ? FromBase64(words[1]) : std::nullopt;
  if (!digest) return Fail("Upload-Checksum takes an algorithm and a base64 digest");
  return ExpectedChecksum{JB_TRY(Checksum::Start(words[0])), *digest};
}

Response WrongOffset() {
  return ErrorResponse(409, "Upload-Offset is not where the upload stands; ask with HEAD");
}
Response PastTheEnd() { return ErrorResponse(413, "the body goes past Upload-Length"); }

Response Acknowledgement(uint64_t offset, Nanos expires) {
  return {204, {{"Upload-Offset", std::to_string(offset)}, {"Upload-Expires", HttpDate(expires)}}};
}

class PatchSink : public BodySink {
 public:
  PatchSink(const Services& services, Upload upload, std::optional<ExpectedChecksum> checksum,
            std::unique_ptr<Store::Draft> draft)
      : services_(services),
        upload_(std::move(upload)),
        checksum_(std::move(checksum)),
        draft_(std::move(draft)) {}

  std::optional<Response> Add(std::string_view piece) override {
    size_ += piece.size();
    services_.metrics->Add(kReceivedBytes, {}, static_cast<double>(piece.size()));
    if (size_ > upload_.length - upload_.offset) return TusResponse(PastTheEnd());
    if (checksum_) checksum_->running.Add(piece);
    if (const Status written = draft_->Append(piece); !written)
      return TusResponse(StorageUnavailable(written.error()));
    return std::nullopt;
  }

  Response Finish(bool whole) override { return TusResponse(Commit(whole)); }

 private:
  Response Commit(bool whole) {
    if (checksum_ && (!whole || checksum_->running.Finish() != checksum_->digest)) {
      return ErrorResponse(kChecksumMismatch, "the body does not match Upload-Checksum; send it again");
    }
    if (size_ == 0) return Acknowledgement(upload_.offset, upload_.expires);
    const Nanos expires = services_.wall_now() + services_.upload_lifetime;
    const auto ingested = IngestChunk(services_, upload_, *draft_, size_, expires);
    if (!ingested) return StorageUnavailable(ingested.error());
    if (ingested->outcome == Ingested::Outcome::kAccepted)
      return Acknowledgement(upload_.offset + size_, expires);
    if (ingested->outcome == Ingested::Outcome::kOffsetMoved) return WrongOffset();
    Log("refused the bundle {} from the device {}: {}", upload_.bundle_id, upload_.device, ingested->reason);
    return ErrorResponse(ingested->outcome == Ingested::Outcome::kDamaged ? kChecksumMismatch : 422,
                         ingested->reason);
  }

  const Services& services_;
  const Upload upload_;
  std::optional<ExpectedChecksum> checksum_;
  std::unique_ptr<Store::Draft> draft_;
  uint64_t size_ = 0;
};

// The body of a PATCH becomes one chunk. If the body breaks off, the part that arrived is kept, unless the
// request had a checksum.
Result<Answer> PatchUpload(const Call& call, const Upload& upload) {
  const Services& services = call.services;
  const Request& request = call.request;
  if (Lowercase(request.Header("content-type")) != "application/offset+octet-stream") {
    return ErrorResponse(415, "Content-Type must be application/offset+octet-stream");
  }
  const auto offset = ParseNumber<uint64_t>(request.Header("upload-offset"));
  if (!offset) return ErrorResponse(400, "Upload-Offset must be a number of bytes");
  if (*offset != upload.offset) return WrongOffset();
  if (ParseNumber<uint64_t>(request.Header("content-length")).value_or(0) > upload.length - upload.offset) {
    return PastTheEnd();
  }
  if (JB_TRY(services.catalog.Number("SELECT COUNT(*) FROM chunks WHERE upload = ?", {upload.id})) >=
      services.max_chunks) {
    return ErrorResponse(
        413, Format("an upload may have {} pieces; begin again with larger ones", services.max_chunks));
  }
  auto checksum = ParseChecksum(request.Header("upload-checksum"));
  if (!checksum) return ErrorResponse(400, checksum.error().message);
  std::unique_ptr<Store::Draft> draft = JB_TRY(services.store.NewDraft());
  return Answer(std::make_unique<PatchSink>(services, upload, std::move(*checksum), std::move(draft)));
}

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
  if (!length) return ErrorResponse(400, "Upload-Length must be a number of bytes");
  if (*length > services.max_bundle_size) {
    return ErrorResponse(413, Format("a bundle may have at most {}", FormatSize(services.max_bundle_size)));
  }
  if (*length == 0) return ErrorResponse(422, "an empty file is not a bundle");
  auto metadata = ParseTusMetadata(request.Header("upload-metadata"));
  if (!metadata) return ErrorResponse(400, metadata.error().message);
  const Upload upload{.id = RandomHex(32),
                      .device = device,
                      .bundle_id = (*metadata)["id"],
                      .sha256 = (*metadata)["sha256"],
                      .metadata = request.Header("upload-metadata"),
                      .length = *length,
                      .expires = services.wall_now() + services.upload_lifetime};
  // The id and the hash become part of a key in the store.
  if (!IsLowerHexOfLength(upload.bundle_id, 32) || !IsLowerHexOfLength(upload.sha256, 64)) {
    return ErrorResponse(
        400, "Upload-Metadata needs the bundle's id and sha256, as 32 and 64 lower-case hex digits");
  }
  const auto stored = JB_TRY(FindReceipt(services.catalog, device, upload.bundle_id));
  if (stored && stored->sha256 != upload.sha256) return ErrorResponse(422, IdTakenReason(upload.bundle_id));
  if (!JB_TRY(AddUploadWithinQuota(services, upload))) {
    return RetryLater(
        429,
        Format("a device may have {} unfinished uploads; finish or delete one", services.max_open_uploads),
        kMinute);
  }
  // The location is relative to the request's own path, so that it is right behind a proxy that adds a
  // prefix.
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

Result<Answer> DeleteUpload(const Call& call, const Upload& upload) {
  JB_TRY(DiscardUpload(call.services, upload.id));
  return Response{204};
}

using TusHandler = std::function<Result<Answer>(const Call&)>;

TusHandler OnOwnUpload(Result<Answer> (*handle)(const Call&, const Upload&)) {
  return [handle](const Call& call) -> Result<Answer> {
    const auto upload = JB_TRY(FindUpload(call.services.catalog, call.path.at("upload")));
    if (!upload || upload->device != call.caller.id || upload->expires <= call.services.wall_now()) {
      return ErrorResponse(404, "this device has no such upload; create a new one");
    }
    return handle(call, *upload);
  };
}

Response WrongTusVersion() {
  Response response = ErrorResponse(412, Format("send Tus-Resumable: {}", kTusVersion));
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
            if (!answer) return TusResponse(StorageUnavailable(answer.error()));
            if (auto* response = std::get_if<Response>(&*answer)) return TusResponse(std::move(*response));
            return answer;
          }};
}

}  // namespace

Result<std::map<std::string, std::string>> ParseTusMetadata(std::string_view header) {
  std::map<std::string, std::string> metadata;
  if (Trim(header).empty()) return metadata;
  for (const std::string_view pair : Split(header, ',')) {
    const std::vector<std::string_view> words = Words(pair);
    const auto value = FromBase64(words.size() == 2 ? words[1] : "");
    if (words.empty() || words.size() > 2 || !value || !metadata.emplace(words[0], *value).second) {
      return Fail("Upload-Metadata has {}; it takes unique keys, each with a base64 value", Quoted(pair));
    }
  }
  return metadata;
}

Routes TusRoutes() {
  return {TusRoute("OPTIONS", "/api/v1/uploads", TusCapabilities),
          TusRoute("POST", "/api/v1/uploads", CreateUpload),
          TusRoute("HEAD", "/api/v1/uploads/{upload}", OnOwnUpload(DescribeUpload)),
          TusRoute("PATCH", "/api/v1/uploads/{upload}", OnOwnUpload(PatchUpload)),
          TusRoute("DELETE", "/api/v1/uploads/{upload}", OnOwnUpload(DeleteUpload))};
}

}  // namespace jankbox::backend
