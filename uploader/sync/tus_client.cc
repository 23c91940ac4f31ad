#include "uploader/sync/tus_client.h"

#include <poll.h>

#include <algorithm>

#include "base/crypto/digest.h"
#include "base/text.h"
#include "base/units.h"
#include "net/failure.h"
#include "net/url.h"

namespace jankbox::uploader {
namespace {

constexpr const char* kTusHeader = "Tus-Resumable: 1.0.0";
// A server discards the whole of an interrupted request that has a checksum, so this bounds what is resent.
constexpr size_t kPatchBytes = 256 * kKiB;

// Enforces upload.max_rate with pieces of about a second's worth each. A piece waits for its share of time
// before it is sent, so the cap holds over any number of small uploads and restarts.
class Pacer {
 public:
  explicit Pacer(std::optional<uint64_t> rate) : rate_(rate) {}

  // Much smaller pieces would spend the link on headers.
  size_t piece_bytes() const {
    return std::clamp<uint64_t>(rate_.value_or(kPatchBytes), 8 * kKiB, kPatchBytes);
  }

  void AwaitTurn(uint64_t bytes) {
    if (!rate_) return;
    const Nanos due = last_turn_ + static_cast<Nanos>(bytes * kSecond / *rate_);
    while (MonoNow() < due) poll(nullptr, 0, MillisecondsUntil(due));
    last_turn_ = MonoNow();
  }

 private:
  std::optional<uint64_t> rate_;
  Nanos last_turn_ = MonoNow();
};

// Returns nullopt if the server no longer has the upload, or if its offset or length does not fit `size`.
Result<std::optional<uint64_t>> AskOffset(DeviceSession& session, const std::string& location,
                                          uint64_t size) {
  const net::HttpRequest request{.method = "HEAD", .url = location, .headers = {kTusHeader}};
  const net::HttpReply reply = JB_TRY(session.Send(request));
  if (reply.status == 403 || reply.status == 404 || reply.status == 410) return std::optional<uint64_t>();
  if (reply.status != 200 && reply.status != 204) return net::UnexpectedReply(request, reply);
  const auto offset = ParseNumber<uint64_t>(reply.Header("upload-offset"));
  const uint64_t length = ParseNumber<uint64_t>(reply.Header("upload-length")).value_or(size);
  return offset && *offset <= size && length == size ? offset : std::nullopt;
}

Result<std::string> CreateUpload(DeviceSession& session, const std::string& endpoint,
                                 const TusUpload& upload) {
  std::vector<std::string> pairs;
  pairs.reserve(upload.metadata.size());
  for (const auto& [key, value] : upload.metadata) pairs.push_back(key + " " + Base64(value));
  const net::HttpRequest request{.method = "POST",
                                 .url = endpoint,
                                 .headers = {kTusHeader, Format("Upload-Length: {}", upload.size),
                                             "Upload-Metadata: " + Join(pairs, ",")}};
  const net::HttpReply reply = JB_TRY(session.Send(request));
  if (reply.status != 201) return net::UnexpectedReply(request, reply);
  const auto location = net::ResolveWithinOrigin(endpoint, reply.Header("location"));
  if (!location) {
    return net::Classified(
        net::FailureClass::kBlocked,
        Format("{} named {} for the upload, which is not on the same https origin; make the "
               "server or its proxy send a relative Location",
               endpoint, Quoted(reply.Header("location"))));
  }
  JB_TRY(upload.save_location(*location));
  return *location;
}

// Returns the server's new offset.
Result<uint64_t> SendPiece(DeviceSession& session, const std::string& location, uint64_t offset,
                           std::string_view piece, uint64_t size) {
  // SHA-1 is the one algorithm that every server with the extension has.
  Checksum checksum = JB_TRY(Checksum::Start("sha1"));
  checksum.Add(piece);
  const net::HttpRequest request{
      .method = "PATCH",
      .url = location,
      .headers = {kTusHeader, "Content-Type: application/offset+octet-stream",
                  Format("Upload-Offset: {}", offset), "Upload-Checksum: sha1 " + Base64(checksum.Finish())},
      .body = piece};
  const net::HttpReply reply = JB_TRY(session.Send(request));
  // When a kept connection dies, libcurl repeats the request, and the first one may have got through.
  if (reply.status == 409) {
    const uint64_t actual = JB_TRY(AskOffset(session, location, size)).value_or(0);
    if (actual > offset) return actual;
  }
  if (reply.status != 204) {
    Error error = net::UnexpectedReply(request, reply);
    // The upload has expired, and the next attempt makes a new one.
    return reply.status == 404 ? net::Classified(net::FailureClass::kRetry, error.message) : error;
  }
  const auto reached = ParseNumber<uint64_t>(reply.Header("upload-offset"));
  if (!reached || *reached <= offset || *reached > offset + piece.size()) {
    return Fail("{} answered with the impossible Upload-Offset {}; check any proxy in front of it", location,
                Quoted(reply.Header("upload-offset")));
  }
  return *reached;
}

}  // namespace

Status SendByTus(DeviceSession& session, const std::string& endpoint, const TusUpload& upload) {
  std::string location = net::ResolveWithinOrigin(endpoint, upload.location).value_or("");
  std::optional<uint64_t> resumed;
  if (!location.empty()) resumed = JB_TRY(AskOffset(session, location, upload.size));
  if (!resumed) location = JB_TRY(CreateUpload(session, endpoint, upload));
  Pacer pacer(upload.max_rate);
  for (uint64_t offset = resumed.value_or(0); offset < upload.size;) {
    const std::string piece = JB_TRY(upload.read(offset, pacer.piece_bytes()));
    pacer.AwaitTurn(piece.size());
    offset = JB_TRY(SendPiece(session, location, offset, piece, upload.size));
  }
  return {};
}

}  // namespace jankbox::uploader
