#include "bundle/write/bundle_writer.h"

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/files.h"

namespace jankbox::bundle {
namespace {

Error TarWriteError(archive* tar) {
  return SystemError(archive_errno(tar) > 0 ? archive_errno(tar) : EIO, "cannot write the bundle");
}

// The entry names no owner. Its pieces are freed as they are written, since the tar is in memory too.
Status AppendToTar(archive* tar, const std::string& name, FilePieces pieces, Nanos wall,
                   const SpilledParts& spilled = {}) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  if (!entry) return SystemError(ENOMEM, "cannot write the bundle");
  uint64_t size = 0;
  for (const SpilledParts::Part& part : spilled.parts) size += part.size;
  for (const std::string& piece : pieces) size += piece.size();
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
  archive_entry_set_mtime(entry.get(), std::max<Nanos>(wall, 0) / kSecond, 0);
  if (archive_write_header(tar, entry.get()) != ARCHIVE_OK) return TarWriteError(tar);
  const auto write = [&](const std::string& piece) {
    const la_ssize_t written = archive_write_data(tar, piece.data(), piece.size());
    return written == static_cast<la_ssize_t>(piece.size()) ? Status() : TarWriteError(tar);
  };
  for (const SpilledParts::Part& part : spilled.parts) {
    std::string piece(part.size, '\0');
    const ssize_t got =
        TEMP_FAILURE_RETRY(pread(spilled.fd, piece.data(), part.size, static_cast<off_t>(part.offset)));
    if (got != static_cast<ssize_t>(part.size))
      return SystemError(got < 0 ? errno : EIO, "cannot read back rows");
    JB_TRY(write(piece));
  }
  for (std::string& held : pieces) JB_TRY(write(std::exchange(held, {})));
  return {};
}

}  // namespace

Status BundleWriter::Spill(int scratch_fd) {
  for (auto& [schema, stream] : streams_) {
    for (const std::string& piece : stream.TakeOutput()) {
      JB_TRY(WriteAll(scratch_fd, piece));
      spilled_[&stream].fd = scratch_fd;
      spilled_[&stream].parts.push_back({spilled_bytes_, piece.size()});
      spilled_bytes_ += piece.size();
    }
  }
  return {};
}

Status BundleWriter::WriteTar(Manifest& manifest, int fd) {
  manifest.mono_to_real_offset = mono_to_real_offset_;
  std::vector<const StreamSchema*> schemas;
  std::map<std::string, SpilledParts> spilled_by_name;
  for (auto& [schema, stream] : streams_) {
    schemas.push_back(schema);
    manifest.streams[std::string(schema->name)] = {.rows = stream.rows(), .files = 1};
    const std::string name = StreamFileName(schema->name, manifest.begin + mono_to_real_offset_, 1);
    files_[name] = JB_TRY(stream.Finish());
    spilled_by_name[name] = std::move(spilled_[&stream]);
  }
  const std::string manifest_text = EncodeManifest(manifest, schemas);
  if (manifest_text.size() > kMaxJsonBytes) {
    return Fail("the manifest of {} triggers is over the {} that readers accept; lower capture.max_length",
                manifest.triggers.size(), FormatSize(kMaxJsonBytes));
  }

  const std::unique_ptr<archive, int (*)(archive*)> tar(archive_write_new(), archive_write_free);
  if (!tar) return SystemError(ENOMEM, "cannot write the bundle");
  if (archive_write_set_format_ustar(tar.get()) != ARCHIVE_OK ||
      archive_write_set_bytes_in_last_block(tar.get(), 1) != ARCHIVE_OK ||
      archive_write_open_fd(tar.get(), fd) != ARCHIVE_OK) {
    return TarWriteError(tar.get());
  }
  const Nanos wall = manifest.end + mono_to_real_offset_;
  JB_TRY(AppendToTar(tar.get(), std::string(kManifestName), {manifest_text}, wall));
  for (auto& [name, pieces] : files_) {
    JB_TRY(AppendToTar(tar.get(), name, std::move(pieces), wall, spilled_by_name[name]));
  }
  if (archive_write_close(tar.get()) != ARCHIVE_OK) return TarWriteError(tar.get());
  return {};
}

}  // namespace jankbox::bundle
