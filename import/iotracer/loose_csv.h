// Reads CSV as tracers write it, and as people and spreadsheets save it again.
// bundle::CsvReader is for a bundle's own files, and rejects all that this class tolerates.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "import/input/line_reader.h"

namespace jankbox::importer {

class LooseCsvRow {
 public:
  static constexpr size_t kMaxCells = 1024;

  // Splits one row, unquotes its cells, and takes blanks off those that have no quotes. False if a quoted
  // cell is still open at the end of `text`.
  bool Split(std::string_view text, char separator);
  // Splits the reader's line, and as many more lines as a quoted cell spans. False if the quote never closes.
  bool Read(LineReader& lines, char separator);

  // Valid until the next call, and no longer than the text.
  std::span<const std::string_view> cells() const { return cells_; }

 private:
  std::vector<std::string_view> cells_;
  std::string unquoted_;
  std::string joined_;
};

}  // namespace jankbox::importer
