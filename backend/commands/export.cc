#include "backend/catalog/tables/bundles.h"
#include "backend/commands/commands.h"
#include "backend/commands/common.h"
#include "backend/objects/references.h"
#include "base/files.h"
#include "base/json/json.h"
#include "base/log.h"
#include "base/private_file.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

constexpr size_t kExportPage = 500;

Status CopyBundle(Store& store, const StoredBundle& bundle, DraftFile& file) {
  return CopyChecked(JB_TRY(store.Read(bundle.key)), bundle.sha256,
                     [&](std::string_view piece) { return file.Append(piece); });
}

// When devices share an id, the first to store it has ID.tar and the others have ID.DEVICE.tar. `done` is
// called for each bundle, with its path or with the reason why the store cannot supply it.
Status ExportBundles(
    Catalog& catalog, Store& store, const std::string& out_dir,
    const std::function<Status(const StoredBundle&, const Result<std::string>& path)>& done) {
  JB_TRY(MakeFolders(out_dir));
  std::optional<StoredBundle> previous;
  for (;;) {
    const std::vector<StoredBundle> page = JB_TRY(ListBundles(catalog, previous, kExportPage));
    if (page.empty()) return {};
    for (const StoredBundle& bundle : page) {
      const bool id_taken = previous && previous->id == bundle.id;
      const std::string path = Format("{}/{}{}.tar", out_dir, bundle.id, id_taken ? "." + bundle.device : "");
      previous = bundle;
      DraftFile file = JB_TRY(MakePrivateDraft(out_dir));
      if (Status copied = CopyBundle(store, bundle, file)) {
        JB_TRY(file.Commit(path));
        JB_TRY(done(bundle, path));
      } else if (!IsMissingOrDamaged(copied.error())) {
        return copied;
      } else if (JB_TRY(IsReferenced(catalog, bundle.key))) {  // Otherwise retention has just removed it.
        JB_TRY(done(bundle, copied.error()));
      }
    }
  }
}

JsonValue ExportedAsJson(const StoredBundle& bundle, const std::string& path) {
  return JsonValue::Object({{"id", bundle.id},
                            {"device", bundle.device},
                            {"path", path},
                            {"size_bytes", bundle.size},
                            {"sha256", bundle.sha256}});
}

Status RunExport(const config::Invocation& call, const Installation& installation) {
  std::vector<JsonValue> written;
  Status last_loss;
  const auto report = [&](const StoredBundle& bundle, const Result<std::string>& path) -> Status {
    if (!path) {
      // Each loss gets one line, and the caller prints the last.
      if (!last_loss) LogLine(last_loss.error().message);
      last_loss =
          Fail("left out the bundle {}: {}; restore it from a backup", bundle.id, path.error().message);
    } else if (call.Has("json")) {
      written.push_back(ExportedAsJson(bundle, *path));
    } else {
      return config::Print(Format("{}  device {}  {}  {}\n", Printable(*path), bundle.device,
                                  FormatSize(bundle.size), bundle.triggers));
    }
    return {};
  };
  JB_TRY(ExportBundles(*installation.catalog, *installation.store, call.operands[0], report));
  if (call.Has("json"))
    JB_TRY(config::Print(JsonValue::Object({{"bundles", JsonValue::Array(written)}}).Line()));
  return last_loss;
}

}  // namespace

config::Command ExportCommand() {
  return OnInstallation({.name = "export",
                         .operands = "OUT",
                         .summary = "Write each stored bundle to OUT/ID.tar.",
                         .least_operands = 1,
                         .most_operands = 1,
                         .options = {config::JsonOption()}},
                        RunExport);
}

}  // namespace jankbox::backend
