#include "backend/catalog/catalog_copy.h"
#include "backend/catalog/postgres/postgres_catalog.h"
#include "backend/commands/commands.h"
#include "backend/commands/common.h"
#include "backend/installation/backends.h"
#include "backend/objects/s3/s3_store.h"
#include "backend/objects/store_copier.h"
#include "base/log.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

constexpr const char* kMigrateAction = "migrate";
// An object in this folder of a store marks a finished migration.
constexpr const char* kMovesFolder = "moves";

// Returns the URL to move the catalog or store to. The URL is empty if that part stays, or if an earlier run
// has moved it there.
Result<std::string> DestinationOf(std::string_view part, const std::string& now, const std::string& named) {
  if (named.empty() || named == now) return std::string();
  if (now.empty()) return named;
  return Fail("the {} has moved already, to {}; migrate moves only an embedded one", part, Printable(now));
}

// A copy of the folder from before the move has the same id. It would replace newer rows with its own, and
// sweep newer bundles away as orphans.
Error MovedFromACopy(std::string_view part) {
  return Fail("another copy of this folder has moved to that {}; serve that copy, or name an empty one",
              part);
}

Status CheckNeverUsed(Catalog& target, Catalog& source) {
  constexpr std::string_view kLastMove = "SELECT MAX(at_ns) FROM audit_log WHERE action = ?";
  const int64_t moved = JB_TRY(target.Number(kLastMove, {kMigrateAction}));
  if (moved == 0 || moved == JB_TRY(source.Number(kLastMove, {kMigrateAction}))) return {};
  return MovedFromACopy("catalog");
}

Status CheckNeverUsed(Store& target) {
  if (JB_TRY(target.List(kMovesFolder)).empty()) return {};
  return MovedFromACopy("store");
}

// The old catalog and store stay whole and in use until one durable write at the end points the folder at the
// new ones. So a migration can be killed at any moment, and then run again or given up.
class Migration {
 public:
  Migration(Installation source, Backends destination, bool allow_loss)
      : source_(std::move(source)), destination_(std::move(destination)), allow_loss_(allow_loss) {}

  Status Run() {
    JB_TRY(OpenTargets());
    if (copier_) {
      JB_TRY(copier_->Resume(source_.folder.MigrationJournal(), destination_.store));
      // This first pass takes longest, and can run while a server does. Objects that it cannot copy are tried
      // again below.
      JB_TRY(copier_->Copy(JB_TRY(ReferencedObjects(*source_.catalog))));
    }
    if (!JB_TRY(TryLockExclusively(source_))) {
      return Fail("{}a server or a command is using {}; stop it, and run this again to finish the move",
                  copier_ ? Format("objects copied: {}, but ", copier_->copied()) : "", source_.folder.path);
    }
    if (copier_) JB_TRY(CopyLastObjects());
    if (catalog_) rows_ = JB_TRY(CopyCatalogFromSqlite(*source_.catalog, *catalog_));
    return SwitchOver();
  }

  Status Report(const config::Invocation& call) const {
    std::vector<std::string> unused;
    if (catalog_) unused.push_back(source_.folder.CatalogFile() + "*");
    if (copier_) unused.push_back(source_.folder.StoreRoot());
    return PrintResult(
        call, Counts(true, rows_, objects_, copier_ ? copier_->copied() : 0, lost_),
        Format("Moved the server. Catalog rows: {}; objects, each read back and checked: {}.\n"
               "Start it as before:  jankbox-server serve --data {}{}\n"
               "Once it works, remove {}. Retention and deletion no longer reach what is there.\n",
               rows_, objects_, source_.folder.path, ListenHint(source_.address), Join(unused, " and ")));
  }

  static JsonValue Counts(bool moved, int64_t rows, size_t objects, uint64_t copied, size_t lost) {
    return JsonValue::Object(
        {{"moved", moved}, {"rows", rows}, {"objects", objects}, {"copied", copied}, {"left_out", lost}});
  }

 private:
  Status OpenTargets() {
    const Owner owner = JB_TRY(NewOwner(source_.folder));
    if (!destination_.catalog.empty()) {
      catalog_ = JB_TRY(OpenPostgresCatalog(destination_.catalog, owner));
      JB_TRY(CheckNeverUsed(*catalog_, *source_.catalog));
    }
    if (!destination_.store.empty()) {
      store_ = JB_TRY(OpenS3Store(destination_.store, owner));
      JB_TRY(CheckNeverUsed(*store_));
      copier_ = std::make_unique<StoreCopier>(*source_.store, *store_);
    }
    return {};
  }

  Status CopyLastObjects() {
    const std::vector<ObjectRef> objects = JB_TRY(ObjectsWithChunks(*source_.catalog, *source_.store));
    const auto lost = JB_TRY(copier_->Copy(objects));
    for (const auto& [key, reason] : lost) Log("cannot copy {}: {}", key, reason);
    if (!lost.empty() && !allow_loss_) {
      return Fail(
          "nothing has moved; put back what is named above from a backup, or go without it by adding "
          "--allow-loss");
    }
    lost_ = lost.size();
    objects_ = objects.size() - lost_;
    return copier_->RemoveAllBut(objects);
  }

  Status SwitchOver() {
    Backends backends = JB_TRY(ReadBackends(source_.folder));
    if (catalog_) backends.catalog = destination_.catalog;
    if (store_) backends.store = destination_.store;
    JB_TRY(WriteBackends(source_.folder, backends));
    unlink(source_.folder.MigrationJournal().c_str());
    if (store_) JB_TRY(JB_TRY(store_->NewDraft())->Commit(Format("{}/finished", kMovesFolder)));
    return RecordAction(catalog_ ? *catalog_ : *source_.catalog, CommandActor(), kMigrateAction, "",
                        std::string(Trim(destination_.catalog + " " + destination_.store)));
  }

  Installation source_;
  const Backends destination_;
  const bool allow_loss_;
  std::unique_ptr<Catalog> catalog_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<StoreCopier> copier_;
  int64_t rows_ = 0;
  size_t objects_ = 0;
  size_t lost_ = 0;
};

Status RunMigrate(const config::Invocation& call) {
  const DataFolder folder = DataFolderOf(call);
  const Backends named = JB_TRY(BackendsFromOptions(call));
  if (named.catalog.empty() && named.store.empty())
    return FailUsage("say where to: give --catalog postgresql://..., --store s3://..., or both");
  Installation source = JB_TRY(OpenInstallation(folder));
  const Fd lock = JB_TRY(LockAsOwner(folder));
  const Backends& now = source.backends;
  const Backends destination{.catalog = JB_TRY(DestinationOf("catalog", now.catalog, named.catalog)),
                             .store = JB_TRY(DestinationOf("store", now.store, named.store))};
  if (destination.catalog.empty() && destination.store.empty())
    return PrintResult(call, Migration::Counts(false, 0, 0, 0, 0), "The server has moved there already.\n");
  Migration migration(std::move(source), destination, call.Has("allow-loss"));
  JB_TRY(migration.Run());
  return migration.Report(call);
}

}  // namespace

config::Command MigrateCommand() {
  return WithLocation(
      {.name = "migrate",
       .summary =
           "Move the catalog to the PostgreSQL in --catalog, the bundles to the S3 in --store, or both.",
       .options = {{"allow-loss", "", "move even if some stored files are missing or damaged"},
                   config::JsonOption()},
       .run = RunMigrate});
}

}  // namespace jankbox::backend
