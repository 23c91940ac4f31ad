#include "tests/bundle/bundle_parts.h"

#include <archive.h>
#include <archive_entry.h>
#include <zstd.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "base/text.h"

namespace jankbox {
namespace {

void RequireStep(bool worked, const char* step) {
  if (!worked) throw std::runtime_error(std::string("cannot ") + step);
}

}  // namespace

std::vector<TarEntry> Untar(std::string_view tar) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_read_support_format_tar(reader.get());
  RequireStep(archive_read_open_memory(reader.get(), tar.data(), tar.size()) == ARCHIVE_OK, "open a tar");
  std::vector<TarEntry> entries;
  for (archive_entry* header; archive_read_next_header(reader.get(), &header) == ARCHIVE_OK;) {
    std::string content(archive_entry_size(header), '\0');
    RequireStep(archive_read_data(reader.get(), content.data(), content.size()) >= 0, "read a tar");
    entries.push_back({archive_entry_pathname(header), std::move(content)});
  }
  return entries;
}

std::string Tar(const std::vector<TarEntry>& entries) {
  std::string tar;
  const auto append = [](archive*, void* out, const void* data, size_t size) -> la_ssize_t {
    static_cast<std::string*>(out)->append(static_cast<const char*>(data), size);
    return static_cast<la_ssize_t>(size);
  };
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
  archive_write_set_format_pax_restricted(writer.get());
  archive_write_open(writer.get(), &tar, nullptr, append, nullptr);
  for (const TarEntry& entry : entries) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> header(archive_entry_new(),
                                                                          archive_entry_free);
    archive_entry_set_pathname(header.get(), entry.name.c_str());
    archive_entry_set_mode(header.get(), entry.type | 0644);
    archive_entry_set_size(header.get(), static_cast<la_int64_t>(entry.content.size()));
    if (entry.type == S_IFLNK) archive_entry_set_symlink(header.get(), "manifest.json");
    if (!entry.hard_link_to.empty()) archive_entry_set_hardlink(header.get(), entry.hard_link_to.c_str());
    RequireStep(archive_write_header(writer.get(), header.get()) == ARCHIVE_OK, "write a tar");
    archive_write_data(writer.get(), entry.content.data(), entry.content.size());
  }
  RequireStep(archive_write_close(writer.get()) == ARCHIVE_OK, "close a tar");
  return tar;
}

TarEntry& EntryAt(std::vector<TarEntry>& entries, std::string_view prefix) {
  const auto found = std::find_if(entries.begin(), entries.end(),
                                  [&](const TarEntry& entry) { return entry.name.starts_with(prefix); });
  RequireStep(found != entries.end(), "find a file in the tar");
  return *found;
}

std::string Compress(std::string_view text) {
  std::string frame(ZSTD_compressBound(text.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), text.data(), text.size(), 1));
  return frame;
}

std::string Decompress(std::string_view frames) {
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  std::string text;
  ZSTD_inBuffer input = {frames.data(), frames.size(), 0};
  for (size_t left = 1; left != 0 || input.pos < input.size;) {
    char piece[4096];
    ZSTD_outBuffer output = {piece, sizeof piece, 0};
    left = ZSTD_decompressStream(context.get(), &output, &input);
    RequireStep(!ZSTD_isError(left), "decompress");
    text.append(piece, output.pos);
  }
  return text;
}

std::string AllText(std::string_view tar) {
  std::string text;
  for (const TarEntry& entry : Untar(tar)) {
    text.append(entry.name)
        .append("\n")
        .append(entry.name.ends_with(".zst") ? Decompress(entry.content) : entry.content);
  }
  return text;
}

std::vector<std::string> LinesOf(std::string_view tar, const std::string& stream) {
  std::vector<TarEntry> entries = Untar(tar);
  const std::string text = Decompress(EntryAt(entries, stream + "/").content);
  const std::vector<std::string_view> lines = Split(text, '\n');
  return {lines.begin() + 1, lines.end() - 1};
}

}  // namespace jankbox
