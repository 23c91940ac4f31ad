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
  std::string bundle_id;  // bundle_id and sha256 are what the device declared.
  std::string sha256;
  std::string metadata;  // The Upload-Metadata header, which tus echoes.
  uint64_t length = 0;
  uint64_t offset = 0;  // Reaches `length` only when the bundle is stored.
  Nanos expires = 0;
};

struct Chunk {
  uint64_t start = 0;
  uint64_t size = 0;
  std::string key;  // In the store.
};

Status AddUpload(Catalog& catalog, const Upload& upload);
Result<std::optional<Upload>> FindUpload(Catalog& catalog, const std::string& id);
// Moves the upload's offset past the chunk. Changes nothing and returns false unless the offset was at the
// chunk's start.
Result<bool> AppendChunk(Catalog& catalog, const std::string& upload, const Chunk& chunk, Nanos expires);
// Lists the upload's chunks in order of offset.
Result<std::vector<Chunk>> ChunksOf(Catalog& catalog, const std::string& upload);
// Records the bundle unless its device already has a receipt for that id, and returns the old or new receipt.
// If the receipt has the bundle's hash, the upload is marked complete and its chunks' rows are deleted.
Result<Receipt> FinishUpload(Catalog& catalog, const std::string& upload, const StoredBundle& bundle);
Status RemoveUpload(Catalog& catalog, const std::string& id);
Status RemoveExpiredUploads(Catalog& catalog, Nanos now);

}  // namespace jankbox::backend
