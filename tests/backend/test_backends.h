// A new, empty catalog and store for one test. They are SQLite and files, unless JANKBOX_TEST_CATALOG and
// JANKBOX_TEST_STORE give URLs, as tests/cluster does. Then the test gets a schema and a prefix of its own.
#pragma once

#include <cstdlib>

#include "backend/catalog/postgres/connection.h"
#include "backend/catalog/postgres/postgres_catalog.h"
#include "backend/objects/s3/location.h"
#include "backend/objects/s3/s3_store.h"
#include "base/random.h"
#include "tests/support/results.h"
#include "tests/support/temp_dir.h"

namespace jankbox::backend {

class TestBackends {
 public:
  TestBackends() {
    const std::string name = "test_" + RandomHex(16);
    if (const char* url = getenv("JANKBOX_TEST_CATALOG")) {
      Must(Must(PostgresConnection::Open(url)).RunScript("CREATE SCHEMA " + name));
      catalog_url_ = url;
      catalog_url_ += catalog_url_.find('?') == std::string::npos ? '?' : '&';
      catalog_url_ += "options=-csearch_path%3D" + name;
    }
    if (const char* url = getenv("JANKBOX_TEST_STORE")) {
      S3Location location = Must(ParseS3Url(url));
      location.prefix += name + "/";
      store_url_ = location.Url();
    }
  }

  // Each call opens the same one again, as another server would.
  Result<std::unique_ptr<Catalog>> OpenCatalog(const Migrations& migrations = CatalogMigrations()) const {
    return catalog_url_.empty() ? OpenSqliteCatalog(folder_ / "catalog.db", migrations)
                                : OpenPostgresCatalog(catalog_url_, owner_, migrations);
  }
  Result<std::unique_ptr<Store>> OpenStore() const {
    return store_url_.empty() ? OpenFileStore(folder_ / "store") : OpenS3Store(store_url_, owner_);
  }

 private:
  const TempDir folder_;
  const Owner owner_{"test", /*may_claim=*/true};
  std::string catalog_url_;
  std::string store_url_;
};

inline void PutObject(Store& store, const std::string& key, std::string_view bytes) {
  const std::unique_ptr<Store::Draft> draft = Must(store.NewDraft());
  Must(draft->Append(bytes));
  Must(draft->Commit(key));
}

inline std::string GetObject(Store& store, const std::string& key) {
  std::string bytes;
  const bundle::ByteSource source = Must(store.Read(key));
  for (std::string_view piece = Must(source()); !piece.empty(); piece = Must(source())) bytes += piece;
  return bytes;
}

// Passes everything on, but for the writes under `refused`, which fail.
class RefusingStore : public Store {
 public:
  explicit RefusingStore(std::unique_ptr<Store> real) : real_(std::move(real)) {}

  std::optional<std::string> refused;

  Result<std::unique_ptr<Draft>> NewDraft() override {
    return std::make_unique<RefusingDraft>(*this, JB_TRY(real_->NewDraft()));
  }
  Result<bundle::ByteSource> Read(const std::string& key) override { return real_->Read(key); }
  Status Remove(const std::string& key) override { return real_->Remove(key); }
  Result<std::vector<std::string>> List(const std::string& folder) override { return real_->List(folder); }
  Status Walk(const std::string& folder, const std::function<Status(const Object&)>& visit) override {
    return real_->Walk(folder, visit);
  }
  Status RemoveStaleDrafts(Nanos before) override { return real_->RemoveStaleDrafts(before); }

 private:
  struct RefusingDraft : Draft {
    RefusingDraft(RefusingStore& owner, std::unique_ptr<Draft> draft)
        : store(owner), real(std::move(draft)) {}
    Status Append(std::string_view bytes) override { return real->Append(bytes); }
    // ENOENT is the worst case: from a read, it would mean that the object is lost.
    Status Commit(const std::string& key) override {
      return store.refused && key.starts_with(*store.refused) ? SystemError(ENOENT, "refused")
                                                              : real->Commit(key);
    }
    RefusingStore& store;
    std::unique_ptr<Draft> real;
  };

  const std::unique_ptr<Store> real_;
};

}  // namespace jankbox::backend
