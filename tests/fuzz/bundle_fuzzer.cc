// The input is a list of edits to a sound bundle. Each applies at one layer, and the layers above are then
// made whole again, so that checksums do not keep the fuzzer out of the manifest and the rows.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdio>
#include <cstdlib>

#include "bundle/read/reader.h"
#include "tests/bundle/bundle_parts.h"
#include "tests/bundle/window_builder.h"

namespace jankbox {
namespace {

enum class Layer { kManifest, kContent, kFrames, kName, kTarHeader, kTar, kMaxValue = kTar };

constexpr size_t kTarBlockBytes = 512;

void Insist(bool holds, std::string_view what) {
  if (holds) return;
  fprintf(stderr, "%.*s\n", static_cast<int>(what.size()), what.data());
  abort();
}

const std::vector<TarEntry>& SoundEntries() {
  static const std::vector<TarEntry> entries = [] {
    WindowBuilder builder = WindowBuilder::Jank();
    builder.window.id = std::string(32, 'a');
    return Untar(builder.Bundle());
  }();
  return entries;
}

void Splice(FuzzedDataProvider& input, std::string& text) {
  const size_t at = input.ConsumeIntegralInRange<size_t>(0, text.size());
  const size_t removed = input.ConsumeIntegral<uint8_t>() % 32;
  const size_t added = input.ConsumeBool() ? removed : input.ConsumeIntegral<uint8_t>() % 32;
  text.replace(at, removed, input.ConsumeBytesAsString(added));
}

void EditEntry(FuzzedDataProvider& input, Layer layer, std::vector<TarEntry>& entries) {
  const size_t last = layer == Layer::kManifest ? 0 : entries.size() - 1;
  const size_t index = input.ConsumeIntegralInRange<size_t>(0, last);
  const TarEntry& sound = SoundEntries()[index];
  TarEntry& entry = entries[index];
  if (layer == Layer::kName) {
    Splice(input, entry.name);
    // What libarchive would not write.
    std::erase_if(entry.name, [](char byte) { return byte < ' ' || byte > '~'; });
    if (entry.name.empty()) entry.name = "x";
  } else if (layer == Layer::kContent && sound.name.ends_with(".zst")) {
    std::string rows = Decompress(sound.content);
    Splice(input, rows);
    entry.content = Compress(rows);
  } else {
    Splice(input, entry.content);
  }
}

void EditTarHeader(FuzzedDataProvider& input, std::string& tar) {
  constexpr size_t kChecksumAt = 148;
  constexpr size_t kMagicAt = 257;
  const size_t magic = tar.find("ustar", input.ConsumeIntegralInRange<size_t>(0, tar.size()));
  if (magic == std::string::npos || magic < kMagicAt) return;
  std::string header = tar.substr(magic - kMagicAt, kTarBlockBytes);
  Splice(input, header);
  header.resize(kTarBlockBytes);
  header.replace(kChecksumAt, 8, 8, ' ');
  unsigned sum = 0;
  for (const char byte : header) sum += static_cast<uint8_t>(byte);
  header.replace(kChecksumAt, 7, Format("{:06o}", sum) + '\0');
  tar.replace(magic - kMagicAt, kTarBlockBytes, header);
}

std::string EditedBundle(FuzzedDataProvider& input) {
  std::vector<TarEntry> entries = SoundEntries();
  std::string tar;
  for (int edits = input.ConsumeIntegralInRange(0, 4); edits > 0; --edits) {
    const auto layer = input.ConsumeEnum<Layer>();
    if (layer < Layer::kTarHeader) {
      EditEntry(input, layer, entries);
      continue;
    }
    if (tar.empty()) tar = Tar(entries);
    layer == Layer::kTar ? Splice(input, tar) : EditTarHeader(input, tar);
  }
  return tar.empty() ? Tar(entries) : tar;
}

// Every cell of a sound bundle.
Result<std::string> ReadCells(std::string_view tar, size_t piece_bytes) {
  bundle::Reader reader = JB_TRY(bundle::Reader::Open([&]() -> Result<std::string_view> {
    const std::string_view piece = tar.substr(0, piece_bytes);
    tar.remove_prefix(piece.size());
    return piece;
  }));
  const bundle::Manifest& manifest = reader.manifest();
  Insist(0 <= manifest.begin && manifest.begin <= manifest.end && manifest.end <= kNever, "a wild window");
  std::string cells;
  std::map<std::string, uint64_t> rows;
  while (bundle::Table* table = JB_TRY(reader.NextTable())) {
    for (Nanos last = -kNever; JB_TRY(table->Next()); last = table->mono()) {
      Insist(table->mono() >= last, "rows out of order");
      ++rows[std::string(table->stream())];
      for (const std::string_view cell : table->cells()) cells.append(cell).push_back('\0');
    }
  }
  for (const auto& stream : manifest.streams)
    Insist(rows[stream.first] == stream.second.rows, "an untrue count was accepted");
  return cells;
}

void CheckBundle(FuzzedDataProvider& input) {
  const size_t piece_bytes = input.ConsumeIntegralInRange<size_t>(1, 2000);
  const std::string tar = EditedBundle(input);
  const Result<std::string> whole = ReadCells(tar, tar.size());
  const Result<std::string> in_pieces = ReadCells(tar, piece_bytes);
  Insist(whole ? in_pieces && *whole == *in_pieces : !in_pieces,
         "the size of the pieces changed the outcome");
  if (whole) return;
  const Error& error = whole.error();
  Insist(error.system_code == 0 && Printable(error.message) == error.message, error.message);
}

}  // namespace
}  // namespace jankbox

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  jankbox::CheckBundle(input);
  return 0;
}
