#include "backend/server/export.h"

#include "base/crypto/digest.h"
#include "base/draft_file.h"
#include "base/files.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

constexpr size_t kExportPage = 500;

// ENOENT means that the store has lost the bundle, in whole or in part.
Status CopyBundle(Store& store, const StoredBundle& bundle, DraftFile& file) {
  const bundle::ByteSource source = JB_TRY(store.Read(bundle.key));
  Sha256 hash;
  for (std::string_view piece = JB_TRY(source()); !piece.empty(); piece = JB_TRY(source())) {
    hash.Add(piece);
    JB_TRY(file.Append(piece));
  }
  if (Hex(hash.Finish()) != bundle.sha256) return Error{bundle.key + " no longer has its SHA-256", ENOENT};
  return {};
}

}  // namespace

Status ExportBundles(
    Catalog& catalog, Store& store, const std::string& out_dir,
    const std::function<Status(const StoredBundle&, const Result<std::string>& path)>& done) {
  JB_TRY(MakeFolders(out_dir));
  std::optional<StoredBundle> previous;
  for (;;) {
    const std::vector<StoredBundle> page = JB_TRY(catalog.ListBundles(previous, kExportPage));
    if (page.empty()) return {};
    for (const StoredBundle& bundle : page) {
      const bool id_taken = previous && previous->id == bundle.id;
      const std::string path = Format("{}/{}{}.tar", out_dir, bundle.id, id_taken ? "." + bundle.device : "");
      previous = bundle;
      DraftFile file = JB_TRY(DraftFile::In(out_dir));
      if (Status copied = CopyBundle(store, bundle, file)) {
        JB_TRY(file.Commit(path));
        JB_TRY(done(bundle, path));
      } else if (copied.error().system_code == ENOENT) {
        JB_TRY(done(bundle, copied.error()));
      } else {
        return copied;
      }
    }
  }
}

}  // namespace jankbox::backend
