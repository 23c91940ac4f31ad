// The client's side of tus 1.0, with the creation and checksum extensions. It knows nothing of bundles.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/result.h"
#include "uploader/sync/device_session.h"

namespace jankbox::uploader {

struct TusUpload {
  uint64_t size = 0;
  std::map<std::string, std::string> metadata;
  // Must return at least one byte and at most `limit`.
  std::function<Result<std::string>(uint64_t offset, size_t limit)> read;
  std::string location;  // The URL of an earlier attempt. It may be empty, expired or another server's.
  // Called with a new upload's URL before any content is sent to it.
  std::function<Status(const std::string& location)> save_location;
  std::optional<uint64_t> max_rate;  // Bytes a second.
};

// Returns once the server has acknowledged the last byte. Errors are classified as in failure.h, or are
// those of the callbacks.
Status SendByTus(DeviceSession& session, const std::string& endpoint, const TusUpload& upload);

}  // namespace jankbox::uploader
