#include "backend/ingest/tus_patch.h"

#include "backend/ingest/ingest.h"
#include "backend/ingest/tus_headers.h"
#include "backend/ingest/upload_quota.h"
#include "base/crypto/digest.h"
#include "base/log.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

constexpr int kChecksumMismatch = 460;
constexpr Counter kReceivedBytes{"jankbox_upload_received_bytes_total",
                                 "Bytes of uploads that have arrived, kept or not."};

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

Response WrongOffset() { return Refusal(409, "Upload-Offset is not where the upload stands; ask with HEAD"); }
Response PastTheEnd() { return Refusal(413, "the body goes past Upload-Length"); }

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
      return TusResponse(Unavailable(written.error()));
    return std::nullopt;
  }

  Response Finish(bool whole) override { return TusResponse(Commit(whole)); }

 private:
  Response Commit(bool whole) {
    if (checksum_ && (!whole || checksum_->running.Finish() != checksum_->digest)) {
      return Refusal(kChecksumMismatch, "the body does not match Upload-Checksum; send it again");
    }
    if (size_ == 0) return Acknowledgement(upload_.offset, upload_.expires);
    const Nanos expires = services_.wall_now() + services_.upload_lifetime;
    const auto ingested = IngestChunk(services_, upload_, *draft_, size_, expires);
    if (!ingested) return Unavailable(ingested.error());
    if (ingested->outcome == Ingested::Outcome::kAccepted)
      return Acknowledgement(upload_.offset + size_, expires);
    if (ingested->outcome == Ingested::Outcome::kOffsetMoved) return WrongOffset();
    Log("refused the bundle {} from the device {}: {}", upload_.bundle_id, upload_.device, ingested->reason);
    return Refusal(ingested->outcome == Ingested::Outcome::kDamaged ? kChecksumMismatch : 422,
                   ingested->reason);
  }

  const Services& services_;
  const Upload upload_;
  std::optional<ExpectedChecksum> checksum_;
  std::unique_ptr<Store::Draft> draft_;
  uint64_t size_ = 0;
};

}  // namespace

Result<Answer> BeginPatch(const Services& services, const Upload& upload, const Request& request) {
  if (Lowercase(request.Header("content-type")) != "application/offset+octet-stream") {
    return Refusal(415, "Content-Type must be application/offset+octet-stream");
  }
  const auto offset = ParseNumber<uint64_t>(request.Header("upload-offset"));
  if (!offset) return Refusal(400, "Upload-Offset must be a number of bytes");
  if (*offset != upload.offset) return WrongOffset();
  if (ParseNumber<uint64_t>(request.Header("content-length")).value_or(0) > upload.length - upload.offset) {
    return PastTheEnd();
  }
  if (!JB_TRY(HasRoomForChunk(services, upload))) {
    return Refusal(413,
                   Format("an upload may have {} pieces; begin again with larger ones", services.max_chunks));
  }
  auto checksum = ParseChecksum(request.Header("upload-checksum"));
  if (!checksum) return Refusal(400, checksum.error().message);
  std::unique_ptr<Store::Draft> draft = JB_TRY(services.store.NewDraft());
  return Answer(std::make_unique<PatchSink>(services, upload, std::move(*checksum), std::move(draft)));
}

}  // namespace jankbox::backend
