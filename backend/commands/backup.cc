#include <map>
#include <set>

#include "backend/catalog/catalog_copy.h"
#include "backend/catalog/tables/retention.h"
#include "backend/commands/commands.h"
#include "backend/commands/common.h"
#include "backend/installation/backup_folder.h"
#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/log.h"
#include "base/sqlite/database.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

constexpr int kBackupRounds = 10;

// Copies a snapshot of the catalog, and then the objects that the snapshot refers to. If retention removes
// one of them meanwhile, the catalog is copied again, followed by only the new objects. A backup is always
// SQLite and files, whatever the installation uses.
class Backup {
 public:
  Backup(const Installation& from, DataFolder to, Store& store)
      : from_(from), to_(std::move(to)), store_(store) {}

  Status Run() {
    for (int round = 0; round < kBackupRounds; ++round) {
      const std::vector<ObjectRef> objects = JB_TRY(CopyCatalog());
      if (JB_TRY(CopyObjects(objects))) return Finish(objects);
    }
    return Fail("bundles were removed faster than they could be copied; empty {} and try again", to_.path);
  }

  const Volume& bundles() const { return bundles_; }
  // The objects that could not be copied, by key, each with the reason.
  const std::map<std::string, std::string>& lost() const { return lost_; }

 private:
  // Devices start unfinished uploads again, so those are left out.
  Result<std::vector<ObjectRef>> CopyCatalog() {
    JB_TRY(WriteFileDurably(to_.CatalogFile(), ""));
    const bool embedded = from_.backends.catalog.empty();
    if (embedded) {
      JB_TRY(JB_TRY(sqlite::Database::Open(from_.folder.CatalogFile()))
                 .Run("VACUUM INTO ?", {AbsolutePath(to_.CatalogFile())}));
    }
    const std::unique_ptr<Catalog> copy = JB_TRY(OpenSqliteCatalog(to_.CatalogFile()));
    if (!embedded) JB_TRY(CopyCatalogToSqlite(*from_.catalog, *copy));
    JB_TRY(copy->Change("DELETE FROM uploads"));
    bundles_ = JB_TRY(StoredVolume(*copy));
    return ReferencedObjects(*copy);
  }

  // Returns false if the copy of the catalog refers to an object that has since been removed.
  Result<bool> CopyObjects(const std::vector<ObjectRef>& objects) {
    bool current = true;
    lost_.clear();
    for (const ObjectRef& object : objects) {
      if (copied_.contains(object.key)) continue;
      const Status done = CopyObject(*from_.store, store_, object);
      if (done) {
        copied_.insert(object.key);
      } else if (!IsMissingOrDamaged(done.error())) {
        return done.error();
      } else if (JB_TRY(IsReferenced(*from_.catalog, object.key))) {
        lost_.emplace(object.key, done.error().message);
      } else {
        current = false;
      }
    }
    return current;
  }

  Status Finish(const std::vector<ObjectRef>& objects) {
    std::vector<ObjectRef> files = {{"catalog.db", JB_TRY(HashOfFile(to_.CatalogFile()))}};
    for (const DataFolder::File& file : DataFolder::kFiles) {
      const auto content = ReadFile(from_.folder.path + "/" + file.name);
      if (!content && content.error().system_code == ENOENT && !file.needed) continue;
      if (!content) return content.error();
      JB_TRY(WriteFileDurably(to_.path + "/" + file.name, *content, file.mode));
      files.push_back({file.name, Hex(Sha256::Of(*content))});
    }
    for (const ObjectRef& object : objects) {
      if (copied_.erase(object.key) > 0)
        files.push_back({std::string(kBackupStorePrefix) + object.key, object.sha256});
    }
    // What is left was removed from the server during the backup, perhaps because its device was deleted.
    for (const std::string& key : copied_) JB_TRY(store_.Remove(key));
    return WriteBackupList(to_.path, files);
  }

  const Installation& from_;
  const DataFolder to_;
  Store& store_;
  Volume bundles_;
  std::set<std::string> copied_;
  std::map<std::string, std::string> lost_;
};

Status RunBackup(const config::Invocation& call, const Installation& installation) {
  const DataFolder out{call.operands[0]};
  JB_TRY(MakeFolders(out.path, 0700));
  if (!JB_TRY(ListFolder(out.path)).empty()) {
    return Fail("{} is not empty, and a backup overwrites nothing; name a new folder", Printable(out.path));
  }
  const std::unique_ptr<Store> store = JB_TRY(OpenFileStore(out.StoreRoot()));
  Backup backup(installation, out, *store);
  JB_TRY(backup.Run());
  JB_TRY(RecordAction(*installation.catalog, CommandActor(), "backup", "", AbsolutePath(out.path)));
  for (const auto& [key, reason] : backup.lost()) Log("left out {}: {}", key, reason);
  const Volume& bundles = backup.bundles();
  JB_TRY(PrintResult(
      call,
      JsonValue::Object({{"path", out.path},
                         {"bundles", bundles.count},
                         {"size_bytes", bundles.bytes},
                         {"left_out", backup.lost().size()}}),
      Format("Backed up the server to {}, with its bundles: {}, {}. Keep it private: it holds the keys.\n",
             Printable(out.path), bundles.count, FormatSize(bundles.bytes))));
  if (backup.lost().empty()) return {};
  return Fail(
      "the backup can be restored, but lacks what the server has lost; take that from an older backup");
}

}  // namespace

config::Command BackupCommand() {
  return OnInstallation(
      {.name = "backup",
       .operands = "OUT",
       .summary = "Copy the keys, the catalog and the bundles to the new folder OUT, while serving.",
       .least_operands = 1,
       .most_operands = 1,
       .options = {config::JsonOption()}},
      RunBackup);
}

}  // namespace jankbox::backend
