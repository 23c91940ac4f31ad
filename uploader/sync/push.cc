#include "uploader/sync/push.h"

#include <poll.h>

#include <csignal>

#include "base/clock.h"
#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/json/json.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "bundle/read/validate.h"
#include "config/command_line.h"
#include "net/failure.h"
#include "uploader/folder.h"
#include "uploader/sync/delivery.h"

namespace jankbox::uploader {
namespace {

constexpr int kPushAttempts = 4;
constexpr Nanos kLongestPushBackoff = 2 * kSecond;
// A person is waiting, so give up if the server asks for a longer pause than this.
constexpr Nanos kLongestPushWait = 10 * kSecond;

struct BundleFile {
  Fd fd;
  std::string id;
  std::string sha256;
  uint64_t size = 0;
};

// Returns an empty piece at the end of the file.
Result<std::string> ReadPiece(int fd, uint64_t offset, size_t limit) {
  std::string piece(limit, '\0');
  const ssize_t count = TEMP_FAILURE_RETRY(pread(fd, piece.data(), limit, static_cast<off_t>(offset)));
  if (count < 0) return FailErrno("cannot read");
  piece.resize(count);
  return piece;
}

Result<BundleFile> OpenBundleFile(const std::string& path, bool allow_raw) {
  const bundle::Summary summary = JB_TRY(bundle::ValidateFile(path));
  if (summary.has_payloads && !allow_raw)
    return Fail("{} holds a replay log, which cannot be anonymized; pass --raw to send it", path);
  if (!summary.anonymized && !allow_raw) {
    return Fail("{} is not anonymized; pass --raw to send it with its real names", path);
  }
  BundleFile file{.fd = JB_TRY(OpenFile(path, O_RDONLY)), .id = summary.id};
  Sha256 hash;
  for (;;) {
    const auto piece = ReadPiece(file.fd.get(), file.size, kMiB);
    if (!piece) return piece.error().In(path);
    if (piece->empty()) break;
    hash.Add(*piece);
    file.size += piece->size();
  }
  file.sha256 = Hex(hash.Finish());
  return file;
}

Status DeliverFile(DeviceSession& session, const BundleFile& file, config::SizeLimit max_rate) {
  TusUpload upload{.size = file.size, .max_rate = max_rate};
  upload.read = [&](uint64_t offset, size_t limit) -> Result<std::string> {
    auto piece = ReadPiece(file.fd.get(), offset, std::min<uint64_t>(limit, file.size - offset));
    if (piece && !piece->empty()) return piece;
    return net::Classified(net::FailureClass::kRefused,
                           piece ? "it shrank while it was sent" : piece.error().message);
  };
  upload.save_location = [&](const std::string& location) {
    upload.location = location;
    return Status();
  };
  for (int attempt = 1;; ++attempt) {
    Status delivered = Deliver(session, file.id, file.sha256, upload);
    if (delivered || net::ClassOf(delivered.error()) != net::FailureClass::kRetry ||
        attempt == kPushAttempts || session.retry_after() > kLongestPushWait) {
      return delivered;
    }
    const Nanos backoff = BackoffDelay(attempt, kLongestPushBackoff, RandomFraction());
    poll(nullptr, 0, static_cast<int>(std::max(backoff, session.retry_after()) / kMillisecond));
  }
}

// Returns the bundle's id. Sets `halt` for a failure that every later file would meet too.
Result<std::string> PushFile(DeviceSession& session, const std::string& path, bool allow_raw,
                             config::SizeLimit max_rate, Status& halt) {
  const BundleFile file = JB_TRY(OpenBundleFile(path, allow_raw));
  const Status delivered = DeliverFile(session, file, max_rate);
  if (delivered) return file.id;
  if (net::ClassOf(delivered.error()) != net::FailureClass::kRefused) halt = delivered;
  return delivered.error().In(path);
}

JsonValue PushResultAsJson(const std::string& path, const Result<std::string>& id) {
  if (id) return JsonValue::Object({{"path", path}, {"stored", true}, {"id", *id}});
  return JsonValue::Object({{"path", path}, {"stored", false}, {"error", id.error().message}});
}

}  // namespace

Status PushBundles(const config::Settings& settings, const std::vector<std::string>& paths,
                   PushOptions options) {
  if (settings.upload.url.empty())
    return Fail("upload.url is not set; give the server's device.conf to --config");
  DeviceSession session(settings, JB_TRY(net::LoadTrust(settings.upload)));
  JB_TRY(MakeUploaderFolder(settings));
  signal(SIGPIPE, SIG_IGN);

  std::vector<JsonValue> results;
  Status halt;
  Status last_failure;
  for (const std::string& path : paths) {
    const auto id = halt ? PushFile(session, path, options.allow_raw, settings.upload.max_rate, halt)
                         : halt.error().In("not tried");
    results.push_back(PushResultAsJson(path, id));
    if (id && !options.json) JB_TRY(config::Print(Format("{}  stored  {}\n", *id, Printable(path))));
    if (id || !halt) continue;
    // Each failure gets one line, and the caller prints the last.
    if (!last_failure) LogLine(last_failure.error().message);
    last_failure = id.error();
  }
  if (options.json) JB_TRY(config::Print(JsonValue::Object({{"bundles", JsonValue::Array(results)}}).Line()));
  if (halt) return last_failure;
  if (!last_failure) LogLine(last_failure.error().message);
  return halt;
}

}  // namespace jankbox::uploader
