#include <mutex>

#include "backend/store/catalog.h"
#include "base/sqlite/database.h"

namespace jankbox::backend {
namespace {

constexpr const char* kCatalogSchema[] = {R"(
  CREATE TABLE enrol_tokens (
    id TEXT PRIMARY KEY,
    token_hash TEXT NOT NULL UNIQUE,
    created_ns INTEGER NOT NULL);
  CREATE TABLE devices (
    id TEXT PRIMARY KEY,
    token_hash TEXT NOT NULL UNIQUE,
    enrolled_by TEXT NOT NULL REFERENCES enrol_tokens (id),
    enrolled_ns INTEGER NOT NULL);
  CREATE TABLE uploads (
    id TEXT PRIMARY KEY,
    device TEXT NOT NULL REFERENCES devices (id),
    bundle_id TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    metadata TEXT NOT NULL,
    length INTEGER NOT NULL,
    received_bytes INTEGER NOT NULL,
    expires_ns INTEGER NOT NULL);
  CREATE INDEX uploads_by_expiry ON uploads (expires_ns);
  CREATE TABLE chunks (
    upload TEXT NOT NULL REFERENCES uploads (id) ON DELETE CASCADE,
    start INTEGER NOT NULL,
    size INTEGER NOT NULL,
    store_key TEXT NOT NULL,
    PRIMARY KEY (upload, start)) WITHOUT ROWID;
  CREATE TABLE bundles (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    device TEXT NOT NULL REFERENCES devices (id),
    id TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    size INTEGER NOT NULL,
    store_key TEXT NOT NULL,
    received_ns INTEGER NOT NULL,
    anonymized INTEGER NOT NULL,
    build TEXT NOT NULL,
    model TEXT NOT NULL,
    triggers TEXT NOT NULL,
    UNIQUE (device, id));
  CREATE INDEX bundles_by_id ON bundles (id, received_ns, device))"};

constexpr std::string_view kUploadColumns =
    "id, device, bundle_id, sha256, metadata, length, received_bytes, expires_ns";
constexpr std::string_view kBundleColumns =
    "device, id, sha256, size, store_key, received_ns, anonymized, build, model, triggers";

TokenHolder HolderFromRow(const sqlite::Row& row) {
  return {row.Int(0) != 0 ? TokenHolder::Role::kDevice : TokenHolder::Role::kEnroller, row.Text(1)};
}

Upload UploadFromRow(const sqlite::Row& row) {
  return {row.Text(0), row.Text(1), row.Text(2), row.Text(3),
          row.Text(4), row.Size(5), row.Size(6), row.Int(7)};
}

Chunk ChunkFromRow(const sqlite::Row& row) { return {row.Size(0), row.Size(1), row.Text(2)}; }

StoredBundle BundleFromRow(const sqlite::Row& row) {
  return {row.Text(0), row.Text(1),     row.Text(2), row.Size(3), row.Text(4),
          row.Int(5),  row.Int(6) != 0, row.Text(7), row.Text(8), row.Text(9)};
}

template <class T>
Result<std::optional<T>> FirstOf(Result<std::vector<T>> rows) {
  if (!rows) return rows.error();
  return rows->empty() ? std::optional<T>() : std::move(rows->front());
}

class SqliteCatalog : public Catalog {
 public:
  explicit SqliteCatalog(sqlite::Database database) : database_(std::move(database)) {}

  Status AddEnrolToken(const std::string& id, const std::string& token_hash, Nanos now) override {
    return Change("INSERT INTO enrol_tokens (id, token_hash, created_ns) VALUES (?, ?, ?)",
                  {id, token_hash, now});
  }

  Status AddDevice(const std::string& id, const std::string& token_hash, const std::string& enrolled_by,
                   Nanos now) override {
    return Change("INSERT INTO devices (id, token_hash, enrolled_by, enrolled_ns) VALUES (?, ?, ?, ?)",
                  {id, token_hash, enrolled_by, now});
  }

  Result<std::optional<TokenHolder>> FindToken(const std::string& token_hash) override {
    return FirstOf(
        Select("SELECT TRUE, id FROM devices WHERE token_hash = ?1 "
               "UNION ALL SELECT FALSE, id FROM enrol_tokens WHERE token_hash = ?1",
               {token_hash}, HolderFromRow));
  }

  Status AddUpload(const Upload& upload) override {
    return Change(Format("INSERT INTO uploads ({}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", kUploadColumns),
                  {upload.id, upload.device, upload.bundle_id, upload.sha256, upload.metadata, upload.length,
                   upload.offset, upload.expires});
  }

  Result<std::optional<Upload>> FindUpload(const std::string& id) override {
    return FirstOf(
        Select(Format("SELECT {} FROM uploads WHERE id = ?", kUploadColumns), {id}, UploadFromRow));
  }

  Result<bool> AppendChunk(const std::string& upload, const Chunk& chunk, Nanos expires) override {
    const std::lock_guard lock(mutex_);
    bool appended = false;
    JB_TRY(database_.Transact([&]() -> Status {
      appended =
          JB_TRY(database_.Run(
              "UPDATE uploads SET received_bytes = ?, expires_ns = ? WHERE id = ? AND received_bytes = ?",
              {chunk.start + chunk.size, expires, upload, chunk.start})) > 0;
      if (!appended) return {};
      JB_TRY(database_.Run("INSERT INTO chunks VALUES (?, ?, ?, ?)",
                           {upload, chunk.start, chunk.size, chunk.key}));
      return {};
    }));
    return appended;
  }

  Result<std::vector<Chunk>> ChunksOf(const std::string& upload) override {
    return Select("SELECT start, size, store_key FROM chunks WHERE upload = ? ORDER BY start", {upload},
                  ChunkFromRow);
  }

  Result<StoredBundle> FinishUpload(const std::string& upload, const StoredBundle& bundle) override {
    const std::lock_guard lock(mutex_);
    StoredBundle standing;
    JB_TRY(database_.Transact([&]() -> Status {
      standing = JB_TRY(SelectBundle(bundle.device, bundle.id)).value_or(bundle);
      if (standing.sha256 != bundle.sha256) return {};
      JB_TRY(database_.Run(
          Format("INSERT INTO bundles ({}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                 kBundleColumns),
          {bundle.device, bundle.id, bundle.sha256, bundle.size, bundle.key, bundle.received,
           bundle.anonymized, bundle.build, bundle.model, bundle.triggers}));
      JB_TRY(database_.Run("UPDATE uploads SET received_bytes = length WHERE id = ?", {upload}));
      JB_TRY(database_.Run("DELETE FROM chunks WHERE upload = ?", {upload}));
      return {};
    }));
    return standing;
  }

  Status RemoveUpload(const std::string& id) override {
    return Change("DELETE FROM uploads WHERE id = ?", {id});
  }

  Status RemoveExpiredUploads(Nanos now) override {
    return Change("DELETE FROM uploads WHERE expires_ns <= ?", {now});
  }

  Result<std::optional<StoredBundle>> FindBundle(const std::string& device, const std::string& id) override {
    const std::lock_guard lock(mutex_);
    return SelectBundle(device, id);
  }

  Result<std::vector<StoredBundle>> ListBundles(const std::optional<StoredBundle>& after,
                                                size_t limit) override {
    const StoredBundle last = after.value_or(StoredBundle());
    return Select(Format("SELECT {} FROM bundles WHERE (id, received_ns, device) > (?, ?, ?) "
                         "ORDER BY id, received_ns, device LIMIT ?",
                         kBundleColumns),
                  {last.id, last.received, last.device, limit}, BundleFromRow);
  }

 private:
  Status Change(std::string_view statement, sqlite::Values values) {
    const std::lock_guard lock(mutex_);
    JB_TRY(database_.Run(statement, values));
    return {};
  }

  template <class T>
  Result<std::vector<T>> Select(std::string_view query, sqlite::Values values,
                                T (*read)(const sqlite::Row&)) {
    const std::lock_guard lock(mutex_);
    return database_.Select(query, values, read);
  }

  // The caller holds the mutex.
  Result<std::optional<StoredBundle>> SelectBundle(const std::string& device, const std::string& id) {
    return FirstOf(
        database_.Select(Format("SELECT {} FROM bundles WHERE device = ? AND id = ?", kBundleColumns),
                         {device, id}, BundleFromRow));
  }

  std::mutex mutex_;
  sqlite::Database database_;
};

}  // namespace

Result<std::unique_ptr<Catalog>> OpenSqliteCatalog(const std::string& path) {
  sqlite::Database database = JB_TRY(sqlite::Database::Open(path));
  JB_TRY(database.Migrate(kCatalogSchema));
  return std::make_unique<SqliteCatalog>(std::move(database));
}

}  // namespace jankbox::backend
