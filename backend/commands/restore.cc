#include <algorithm>

#include "backend/catalog/catalog_copy.h"
#include "backend/catalog/tables/retention.h"
#include "backend/commands/commands.h"
#include "backend/commands/common.h"
#include "backend/installation/backends.h"
#include "backend/installation/backup_folder.h"
#include "base/files.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

// `draft` is a DraftFile or a Store::Draft.
template <class Draft>
Status RestoreFile(const std::string& backup, const ObjectRef& file, Draft& draft, const std::string& name) {
  JB_TRY(bundle::ConsumeFile(backup + "/" + file.key, [&](const bundle::ByteSource& source) {
    return CopyChecked(source, file.sha256, [&](std::string_view piece) { return draft.Append(piece); });
  }));
  return draft.Commit(name);
}

const ObjectRef* FindListed(const std::vector<ObjectRef>& files, std::string_view name) {
  const auto found =
      std::find_if(files.begin(), files.end(), [&](const ObjectRef& file) { return file.key == name; });
  return found == files.end() ? nullptr : &*found;
}

// Reads the folder's copy of the catalog, because opening a catalog may write to it, and the backup must not
// change.
Status MoveCatalogToPostgres(const DataFolder& folder, const Backends& backends) {
  const auto target = JB_TRY(OpenCatalog(folder, backends.catalog, {backends.installation}));
  JB_TRY(CopyCatalogFromSqlite(*JB_TRY(OpenSqliteCatalog(folder.CatalogFile())), *target));
  if (unlink(folder.CatalogFile().c_str()) != 0) return FailErrno("cannot remove {}", folder.CatalogFile());
  return {};
}

Status RestoreFiles(const std::string& backup, const std::vector<ObjectRef>& files, const DataFolder& folder,
                    const Backends& named) {
  constexpr DataFolder::File kCatalog = {"catalog.db", 0600, true};
  std::vector<DataFolder::File> own_files = {kCatalog};
  own_files.insert(own_files.end(), std::begin(DataFolder::kFiles), std::end(DataFolder::kFiles));
  for (const DataFolder::File& own : own_files) {
    if (own.needed && FindListed(files, own.name) == nullptr) {
      return Fail("the backup {} does not list {}; use another backup", Printable(backup), own.name);
    }
  }
  const auto restore_own = [&](const DataFolder::File& own) -> Status {
    const ObjectRef* file = FindListed(files, own.name);
    if (file == nullptr) return {};
    DraftFile draft = JB_TRY(DraftFile::In(folder.path, own.mode));
    return RestoreFile(backup, *file, draft, folder.path + "/" + own.name);
  };
  const Backends backends = JB_TRY(ClaimBackends(folder, named));
  const std::unique_ptr<Store> store = JB_TRY(OpenStore(folder, backends.store, {backends.installation}));
  for (const ObjectRef& file : files) {
    if (!file.key.starts_with(kBackupStorePrefix)) continue;
    const std::unique_ptr<Store::Draft> draft = JB_TRY(store->NewDraft());
    JB_TRY(RestoreFile(backup, file, *draft, file.key.substr(kBackupStorePrefix.size())));
  }
  JB_TRY(restore_own(kCatalog));
  if (!backends.catalog.empty()) JB_TRY(MoveCatalogToPostgres(folder, backends));
  JB_TRY(WriteBackends(folder, backends));
  for (const DataFolder::File& own : DataFolder::kFiles) JB_TRY(restore_own(own));
  return {};
}

Status RunRestore(const config::Invocation& call) {
  const std::string& backup = call.operands[0];
  const DataFolder folder = DataFolderOf(call);
  const Backends named = JB_TRY(BackendsFromOptions(call));
  JB_TRY(CheckUnused(folder));
  const std::vector<ObjectRef> files = JB_TRY(VerifyBackup(backup));
  JB_TRY(MakeFolders(folder.path));
  const Fd lock = JB_TRY(LockAsOwner(folder));
  JB_TRY(CheckUnused(folder));
  JB_TRY(RestoreFiles(backup, files, folder, named));

  const Installation installation = JB_TRY(OpenInstallation(folder));
  JB_TRY(RecordAction(*installation.catalog, CommandActor(), "restore", "", AbsolutePath(backup)));
  const Volume bundles = JB_TRY(StoredVolume(*installation.catalog));
  const std::string url = installation.address.Url();
  return PrintResult(
      call, JsonValue::Object({{"url", url}, {"bundles", bundles.count}, {"size_bytes", bundles.bytes}}),
      Format("Restored the server for {}, with its bundles: {}, {}.\n"
             "Repeat any revocation or deletion that came after the backup.\n"
             "Start it:  jankbox-server serve --data {}{}\n",
             url, bundles.count, FormatSize(bundles.bytes), folder.path, ListenHint(installation.address)));
}

}  // namespace

config::Command RestoreCommand() {
  return WithLocation(
      {.name = "restore",
       .operands = "BACKUP",
       .summary = "Check every file of a backup, and make the new folder DIR a server from it.",
       .least_operands = 1,
       .most_operands = 1,
       .options = {config::JsonOption()},
       .run = RunRestore});
}

}  // namespace jankbox::backend
