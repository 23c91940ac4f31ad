#include "backend/installation/backends.h"

#include "backend/catalog/postgres/connection.h"
#include "backend/catalog/postgres/postgres_catalog.h"
#include "backend/objects/s3/location.h"
#include "backend/objects/s3/s3_store.h"
#include "base/files.h"
#include "base/random.h"
#include "base/text.h"
#include "config/ini.h"

namespace jankbox::backend {
namespace {

constexpr std::pair<const char*, std::string Backends::*> kBackendKeys[] = {
    {"installation", &Backends::installation}, {"catalog", &Backends::catalog}, {"store", &Backends::store}};

}  // namespace

Result<Backends> BackendsFromOptions(const config::Invocation& call) {
  Backends named;
  if (const auto url = call.Get("catalog")) {
    named.catalog = Trim(*url);
    if (const Status valid = CheckPostgresUrl(named.catalog); !valid) return valid.error().In("--catalog");
  }
  if (const auto url = call.Get("store")) {
    const Result<S3Location> location = ParseS3Url(std::string(Trim(*url)));
    if (!location) return location.error().In("--store");
    named.store = location->Url();
  }
  return named;
}

Result<Backends> ReadBackends(const DataFolder& folder) {
  Backends backends;
  const auto text = ReadFile(folder.BackendsFile());
  if (!text && (text.error().system_code == ENOENT || text.error().system_code == ENOTDIR)) return backends;
  if (!text) return text.error();
  for (const config::Assignment& line : JB_TRY(config::ParseIni(*text, folder.BackendsFile()))) {
    std::string* value = nullptr;
    for (const auto& [key, member] : kBackendKeys) {
      if (line.key == key) value = &(backends.*member);
    }
    if (value == nullptr) return Fail("{}: the keys are installation, catalog and store", line.origin);
    *value = line.value;
  }
  if (!backends.installation.empty()) return backends;
  return Fail("{} has lost its line `installation = ID`; copy the file from another server",
              folder.BackendsFile());
}

Status WriteBackends(const DataFolder& folder, const Backends& backends) {
  if (backends.installation.empty()) return {};
  std::string text =
      "# Change a URL when its server moves. A part that is not named here is in this folder.\n";
  for (const auto& [key, member] : kBackendKeys) {
    if (!(backends.*member).empty()) text += Format("{} = {}\n", key, backends.*member);
  }
  return WriteFileDurably(folder.BackendsFile(), text);
}

Result<Backends> BackendsToUse(const DataFolder& folder, const Backends& named) {
  Backends backends = JB_TRY(ReadBackends(folder));
  for (const auto& [part, member] : kBackendKeys) {
    if ((named.*member).empty()) continue;
    if ((backends.*member).empty()) {
      return Fail(
          "{0} keeps its {1} in that folder; move it with: jankbox-server migrate --data {0} --{1} URL",
          folder.path, part);
    }
    backends.*member = named.*member;
  }
  return backends;
}

Result<Owner> NewOwner(const DataFolder& folder) {
  Backends backends = JB_TRY(ReadBackends(folder));
  if (backends.installation.empty()) {
    backends.installation = RandomHex(32);
    JB_TRY(WriteBackends(folder, backends));
  }
  return Owner{backends.installation, /*may_claim=*/true};
}

Result<Backends> ClaimBackends(const DataFolder& folder, Backends named) {
  if (named.catalog.empty() && named.store.empty()) return named;
  const Owner owner = JB_TRY(NewOwner(folder));
  if (!named.catalog.empty()) JB_TRY(OpenPostgresCatalog(named.catalog, owner));
  if (!named.store.empty()) JB_TRY(OpenS3Store(named.store, owner));
  named.installation = owner.installation;
  return named;
}

Result<std::unique_ptr<Catalog>> OpenCatalog(const DataFolder& folder, const std::string& url,
                                             const Owner& owner) {
  return url.empty() ? OpenSqliteCatalog(folder.CatalogFile()) : OpenPostgresCatalog(url, owner);
}

Result<std::unique_ptr<Store>> OpenStore(const DataFolder& folder, const std::string& url,
                                         const Owner& owner) {
  return url.empty() ? OpenFileStore(folder.StoreRoot()) : OpenS3Store(url, owner);
}

}  // namespace jankbox::backend
