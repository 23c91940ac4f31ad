#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "import/importer.h"

namespace jankbox::importer {

// An import's bundle, as the strict reader found it.
struct ImportedBundle {
  using Row = std::map<std::string, std::string>;

  ReadStats stats;
  bundle::Manifest manifest;
  std::map<std::string, std::vector<Row>> rows;

  // For each row of the stream, the cells of these columns, joined by spaces.
  std::vector<std::string> Cells(const std::string& stream, std::string_view columns) const;
  bool Holds(std::string_view text) const;
};

// Not anonymized, and with the default thresholds.
Options RawOptions();
Options AnonymizingOptions();

// An error is the import's own. A bundle that the reader refuses is thrown, since there must be none.
Result<ImportedBundle> ImportBytes(std::string_view bytes, const Options& options = RawOptions());

// Gives `bytes`, which must outlive it, in pieces of that size.
bundle::ByteSource InPieces(std::string_view bytes, size_t size);

}  // namespace jankbox::importer
