#include "tests/import/imported_bundle.h"

#include <algorithm>
#include <utility>

#include "base/memory_file.h"
#include "base/text.h"
#include "bundle/read/reader.h"
#include "tests/support/results.h"

namespace jankbox::importer {

std::vector<std::string> ImportedBundle::Cells(const std::string& stream, std::string_view columns) const {
  std::vector<std::string> lines;
  for (const Row& row : rows.at(stream)) {
    std::vector<std::string> cells;
    for (const std::string_view column : Words(columns)) cells.push_back(row.at(std::string(column)));
    lines.push_back(Join(cells, " "));
  }
  return lines;
}

bool ImportedBundle::Holds(std::string_view text) const {
  const auto has_it = [&](const auto& cell) { return cell.second.find(text) != std::string::npos; };
  for (const auto& [stream, its_rows] : rows) {
    for (const Row& row : its_rows) {
      if (std::any_of(row.begin(), row.end(), has_it)) return true;
    }
  }
  return bundle::EncodeManifest(manifest, {}).find(text) != std::string::npos;
}

Options RawOptions() { return {.privacy = {.enabled = false}, .slow_io = kSecond, .scratch_folder = "/tmp"}; }

Options AnonymizingOptions() {
  Options options = RawOptions();
  options.privacy = {.key = "a key that only tests use"};
  return options;
}

Result<ImportedBundle> ImportBytes(std::string_view bytes, const Options& options) {
  Importer importer(options);
  JB_TRY(importer.ReadBytes(bundle::MemorySource(bytes), "input"));
  const Fd file = Must(MakeMemoryFile("imported"));
  ImportedBundle imported{.stats = JB_TRY(importer.Write(file.get())).stats};

  const Mapping tar = Must(Mapping::ReadWholeFile(file.get()));
  bundle::Reader reader = Must(bundle::Reader::Open(bundle::MemorySource(tar.bytes())));
  imported.manifest = reader.manifest();
  while (bundle::Table* table = Must(reader.NextTable())) {
    std::vector<ImportedBundle::Row>& rows = imported.rows[std::string(table->stream())];
    while (Must(table->Next())) {
      ImportedBundle::Row& row = rows.emplace_back();
      for (size_t i = 0; i < table->columns().size(); ++i) row[table->columns()[i]] = table->cells()[i];
    }
  }
  return imported;
}

bundle::ByteSource InPieces(std::string_view bytes, size_t size) {
  return [bytes, size]() mutable -> Result<std::string_view> {
    const std::string_view piece = bytes.substr(0, size);
    bytes.remove_prefix(piece.size());
    return piece;
  };
}

}  // namespace jankbox::importer
