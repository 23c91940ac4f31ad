#include "backend/retention/replay_log_filter.h"

#include <archive.h>
#include <archive_entry.h>

#include <nlohmann/json.hpp>

#include "base/crypto/digest.h"
#include "base/text.h"
#include "bundle/manifest/manifest.h"

namespace jankbox::backend {
namespace {

constexpr std::string_view kPayloadFolder = "replay_log/";

// Returns an empty string if the manifest is damaged.
std::string ManifestWithoutLog(const std::string& text) {
  auto manifest = nlohmann::json::parse(WithoutByteOrderMark(text), nullptr, /*allow_exceptions=*/false);
  if (!manifest.is_object() || !manifest["jankbox"].is_object()) return "";
  manifest["jankbox"]["replay"] = {{"log", nullptr}, {"trace_only", kPayloadsRemoved}};
  return manifest.dump() + "\n";
}

// Copies a bundle without its replay log, records that in the manifest, and hashes both input and output.
class TarFilter {
 public:
  TarFilter(bundle::ByteSource source, Store::Draft& out) : source_(std::move(source)), out_(out) {}
  TarFilter(const TarFilter&) = delete;  // libarchive holds its address.
  TarFilter& operator=(const TarFilter&) = delete;

  // Checks the source against bundle.sha256, and then gives `bundle` the hash and size of the copy.
  Status Run(StoredBundle& bundle) {
    const bool copied = Open() && CopyFiles() && archive_write_close(writer_.get()) == ARCHIVE_OK;
    while (!Pull().empty()) continue;
    if (!status_) return status_;
    if (!copied || Hex(hash_in_.Finish()) != bundle.sha256) return Error{bundle.key + " is damaged", EBADMSG};
    bundle.sha256 = Hex(hash_out_.Finish());
    bundle.size = size_;
    return {};
  }

 private:
  bool Open() {
    const auto read = [](archive*, void* self, const void** bytes) -> la_ssize_t {
      const std::string_view piece = static_cast<TarFilter*>(self)->Pull();
      *bytes = piece.data();
      return static_cast<la_ssize_t>(piece.size());
    };
    const auto write = [](archive*, void* self, const void* bytes, size_t size) -> la_ssize_t {
      static_cast<TarFilter*>(self)->Push({static_cast<const char*>(bytes), size});
      return static_cast<la_ssize_t>(size);
    };
    return archive_read_support_format_tar(reader_.get()) == ARCHIVE_OK &&
           archive_read_open(reader_.get(), this, nullptr, read, nullptr) == ARCHIVE_OK &&
           archive_write_set_format_pax_restricted(writer_.get()) == ARCHIVE_OK &&
           archive_write_set_bytes_in_last_block(writer_.get(), 1) == ARCHIVE_OK &&
           archive_write_open(writer_.get(), this, nullptr, write, nullptr) == ARCHIVE_OK;
  }

  bool CopyFiles() {
    archive_entry* entry = nullptr;
    int result = ARCHIVE_OK;
    while (status_ && (result = archive_read_next_header(reader_.get(), &entry)) == ARCHIVE_OK) {
      const char* name = archive_entry_pathname(entry);
      if (name == nullptr) return false;
      if (std::string_view(name).starts_with(kPayloadFolder)) continue;
      if (!(name == bundle::kManifestName ? CopyManifest(entry) : CopyFile(entry))) return false;
    }
    return result == ARCHIVE_EOF;
  }

  bool CopyManifest(archive_entry* entry) {
    std::string text(std::min<size_t>(archive_entry_size(entry), bundle::kMaxJsonBytes), '\0');
    if (archive_read_data(reader_.get(), text.data(), text.size()) != std::ssize(text)) return false;
    text = ManifestWithoutLog(text);
    archive_entry_set_size(entry, std::ssize(text));
    return !text.empty() && archive_write_header(writer_.get(), entry) == ARCHIVE_OK &&
           archive_write_data(writer_.get(), text.data(), text.size()) == std::ssize(text);
  }

  bool CopyFile(archive_entry* entry) {
    if (archive_write_header(writer_.get(), entry) != ARCHIVE_OK) return false;
    char piece[16384];
    la_ssize_t size = 0;
    while ((size = archive_read_data(reader_.get(), piece, sizeof piece)) > 0) {
      if (archive_write_data(writer_.get(), piece, size) != size) return false;
    }
    return size == 0;
  }

  // After a failure of the store, Pull and Push do no more I/O, and status_ holds the error.
  std::string_view Pull() {
    if (!status_) return {};
    const auto piece = source_();
    if (!piece) status_ = piece.error();
    if (piece) hash_in_.Add(*piece);
    return piece ? *piece : std::string_view();
  }

  void Push(std::string_view bytes) {
    hash_out_.Add(bytes);
    size_ += bytes.size();
    if (status_) status_ = out_.Append(bytes);
  }

  bundle::ByteSource source_;
  Store::Draft& out_;
  Status status_;
  Sha256 hash_in_;
  Sha256 hash_out_;
  uint64_t size_ = 0;
  std::unique_ptr<archive, int (*)(archive*)> reader_{archive_read_new(), archive_read_free};
  std::unique_ptr<archive, int (*)(archive*)> writer_{archive_write_new(), archive_write_free};
};

}  // namespace

Result<StoredBundle> StoreWithoutPayloads(Store& store, StoredBundle bundle) {
  // A failure to write must never pass for a lost original, whatever its errno.
  const auto draft = store.NewDraft();
  if (!draft) return Error{draft.error().message, EIO};
  {
    // The filter's writer may still flush as it is freed.
    TarFilter filter(JB_TRY(store.Read(bundle.key)), **draft);
    JB_TRY(filter.Run(bundle));
  }
  bundle.key = Format("bundles/{}/{}.{}.without-log.tar", bundle.device, bundle.id, bundle.sha256);
  if (const Status stored = (*draft)->Commit(bundle.key); !stored) return Error{stored.error().message, EIO};
  return bundle;
}

}  // namespace jankbox::backend
