// Uploads under way, and the chunks that they have so far.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/catalog/catalog.h"
#include "backend/catalog/tables/bundles.h"

namespace jankbox::backend {

extern const char* const kUploadTables;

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

Status AddUpload(Catalog& catalog, const Upload& upload);
Result<std::optional<Upload>> FindUpload(Catalog& catalog, const std::string& id);
// Moves the offset past the chunk. False, with nothing changed, unless the offset was at its start.
Result<bool> AppendChunk(Catalog& catalog, const std::string& upload, const Chunk& chunk, Nanos expires);
// In order.
Result<std::vector<Chunk>> ChunksOf(Catalog& catalog, const std::string& upload);
// Records the bundle unless its device has a receipt for that id, and returns the receipt that stands. If
// that has the same hash, the upload becomes complete and forgets its chunks.
Result<Receipt> FinishUpload(Catalog& catalog, const std::string& upload, const StoredBundle& bundle);
Status RemoveUpload(Catalog& catalog, const std::string& id);
Status RemoveExpiredUploads(Catalog& catalog, Nanos now);

}  // namespace jankbox::backend
