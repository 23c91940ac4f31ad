// All that the server knows: tokens, devices, uploads and bundles. A server process keeps no state of its
// own, so every call here is atomic, and is durable when it returns. Calls may block, and may come from any
// thread. Times are wall times. Tokens appear only as hashes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

namespace jankbox::backend {

struct TokenHolder {
  enum class Role { kEnroller, kDevice };
  Role role{};
  std::string id;  // The enrolment token's, or the device's.
};

struct Upload {
  std::string id;
  std::string device;
  std::string bundle_id;  // As the device declared them, as the next is.
  std::string sha256;
  std::string metadata;  // The Upload-Metadata header, which tus echoes.
  uint64_t length = 0;
  uint64_t offset = 0;  // It reaches `length` only when the bundle is stored.
  Nanos expires = 0;
};

struct Chunk {
  uint64_t start = 0;
  uint64_t size = 0;
  std::string key;  // In the store.
};

struct StoredBundle {
  std::string device;
  std::string id;
  std::string sha256;
  uint64_t size = 0;
  std::string key;  // In the store.
  Nanos received = 0;
  // The rest is what the bundle claims.
  bool anonymized = false;
  std::string build;
  std::string model;
  std::string triggers;  // Kinds, separated by commas.
};

class Catalog {
 public:
  virtual ~Catalog() = default;

  virtual Status AddEnrolToken(const std::string& id, const std::string& token_hash, Nanos now) = 0;
  virtual Status AddDevice(const std::string& id, const std::string& token_hash,
                           const std::string& enrolled_by, Nanos now) = 0;
  virtual Result<std::optional<TokenHolder>> FindToken(const std::string& token_hash) = 0;

  virtual Status AddUpload(const Upload& upload) = 0;
  virtual Result<std::optional<Upload>> FindUpload(const std::string& id) = 0;
  // Moves the offset past the chunk. False, with nothing changed, unless the offset was at its start.
  virtual Result<bool> AppendChunk(const std::string& upload, const Chunk& chunk, Nanos expires) = 0;
  // In order.
  virtual Result<std::vector<Chunk>> ChunksOf(const std::string& upload) = 0;
  // Records the bundle unless its device has one with that id, and returns the one that stands. If that
  // has the same hash, the upload becomes complete and forgets its chunks.
  virtual Result<StoredBundle> FinishUpload(const std::string& upload, const StoredBundle& bundle) = 0;
  virtual Status RemoveUpload(const std::string& id) = 0;
  virtual Status RemoveExpiredUploads(Nanos now) = 0;

  virtual Result<std::optional<StoredBundle>> FindBundle(const std::string& device,
                                                         const std::string& id) = 0;
  // A page of bundles in order of id, and of arrival within one id. `after` is the last of the page before.
  virtual Result<std::vector<StoredBundle>> ListBundles(const std::optional<StoredBundle>& after,
                                                        size_t limit) = 0;
};

// Makes the file if it is missing. Several processes may share it.
Result<std::unique_ptr<Catalog>> OpenSqliteCatalog(const std::string& path);

}  // namespace jankbox::backend
