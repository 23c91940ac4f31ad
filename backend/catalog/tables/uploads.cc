#include "backend/catalog/tables/uploads.h"

namespace jankbox::backend {

const char* const kUploadTables = R"(
  CREATE TABLE uploads (
    id TEXT PRIMARY KEY,
    device TEXT NOT NULL REFERENCES devices (id) ON DELETE CASCADE,
    bundle_id TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    metadata TEXT NOT NULL,
    length BIGINT NOT NULL,
    received_bytes BIGINT NOT NULL,
    expires_ns BIGINT NOT NULL);
  CREATE INDEX uploads_by_expiry ON uploads (expires_ns);
  CREATE INDEX uploads_by_device ON uploads (device);
  CREATE TABLE chunks (
    upload TEXT NOT NULL REFERENCES uploads (id) ON DELETE CASCADE,
    start BIGINT NOT NULL,
    size BIGINT NOT NULL,
    store_key TEXT NOT NULL,
    PRIMARY KEY (upload, start)))";

namespace {

constexpr std::string_view kUploadColumns =
    "id, device, bundle_id, sha256, metadata, length, received_bytes, expires_ns";

Upload UploadFromRow(const SqlRow& row) {
  return {row.Text(0), row.Text(1), row.Text(2), row.Text(3),
          row.Text(4), row.Size(5), row.Size(6), row.Int(7)};
}

Chunk ChunkFromRow(const SqlRow& row) { return {row.Size(0), row.Size(1), row.Text(2)}; }

}  // namespace

Status AddUpload(Catalog& catalog, const Upload& upload) {
  return catalog.Change(Format("INSERT INTO uploads ({}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", kUploadColumns),
                        {upload.id, upload.device, upload.bundle_id, upload.sha256, upload.metadata,
                         upload.length, upload.offset, upload.expires});
}

Result<std::optional<Upload>> FindUpload(Catalog& catalog, const std::string& id) {
  return catalog.SelectOne(Format("SELECT {} FROM uploads WHERE id = ?", kUploadColumns), {id},
                           UploadFromRow);
}

Result<bool> AppendChunk(Catalog& catalog, const std::string& upload, const Chunk& chunk, Nanos expires) {
  bool appended = false;
  JB_TRY(catalog.Transact([&]() -> Status {
    appended =
        JB_TRY(catalog.Run(
            "UPDATE uploads SET received_bytes = ?, expires_ns = ? WHERE id = ? AND received_bytes = ?",
            {chunk.start + chunk.size, expires, upload, chunk.start})) > 0;
    if (!appended) return {};
    return catalog.Change("INSERT INTO chunks (upload, start, size, store_key) VALUES (?, ?, ?, ?)",
                          {upload, chunk.start, chunk.size, chunk.key});
  }));
  return appended;
}

Result<std::vector<Chunk>> ChunksOf(Catalog& catalog, const std::string& upload) {
  return catalog.Select("SELECT start, size, store_key FROM chunks WHERE upload = ? ORDER BY start", {upload},
                        ChunkFromRow);
}

Result<Receipt> FinishUpload(Catalog& catalog, const std::string& upload, const StoredBundle& bundle) {
  Receipt receipt;
  JB_TRY(catalog.Transact([&]() -> Status {
    const std::optional<Receipt> earlier = JB_TRY(FindReceipt(catalog, bundle.device, bundle.id));
    receipt = earlier.value_or(Receipt{bundle.sha256, bundle.size});
    if (receipt.sha256 != bundle.sha256) return {};
    if (!earlier) JB_TRY(AddBundle(catalog, bundle));
    JB_TRY(catalog.Change("UPDATE uploads SET received_bytes = length WHERE id = ?", {upload}));
    return catalog.Change("DELETE FROM chunks WHERE upload = ?", {upload});
  }));
  return receipt;
}

Status RemoveUpload(Catalog& catalog, const std::string& id) {
  return catalog.Change("DELETE FROM uploads WHERE id = ?", {id});
}

Status RemoveExpiredUploads(Catalog& catalog, Nanos now) {
  return catalog.Change("DELETE FROM uploads WHERE expires_ns <= ?", {now});
}

}  // namespace jankbox::backend
