#include "import/iotracer/loose_csv.h"

#include <algorithm>

#include "import/input/cursor.h"

namespace jankbox::importer {

bool LooseCsvRow::Split(std::string_view text, char separator) {
  cells_.clear();
  unquoted_.clear();
  unquoted_.reserve(text.size());  // Cells point into it, so it must not move.
  for (size_t at = 0; at <= text.size() && cells_.size() < kMaxCells; ++at) {
    while (at < text.size() && text[at] == ' ') ++at;
    const bool quoted = at < text.size() && text[at] == '"';
    const size_t unquoted_begin = unquoted_.size();
    if (quoted) {
      for (++at;; ++at) {
        if (at == text.size()) return false;
        if (text[at] == '"' && (++at == text.size() || text[at] != '"')) break;
        unquoted_ += text[at];
      }
    }
    const size_t begin = at;
    while (at < text.size() && text[at] != separator) ++at;
    const std::string_view bare = WithoutBlanks(text.substr(begin, at - begin));
    cells_.push_back(quoted ? std::string_view(unquoted_.append(bare)).substr(unquoted_begin) : bare);
  }
  return true;
}

bool LooseCsvRow::Read(LineReader& lines, char separator) {
  // A stray quote must not swallow the rest of the file.
  constexpr int kMaxLinesOfRow = 256;
  if (Split(lines.line(), separator)) return true;
  joined_ = lines.line();
  for (int count = 1; count < kMaxLinesOfRow && joined_.size() < LineReader::kMaxLineBytes && lines.Next();
       ++count) {
    joined_.append("\n").append(lines.line());
    if (lines.line().find('"') != std::string_view::npos && Split(joined_, separator)) return true;
  }
  return false;
}

}  // namespace jankbox::importer
