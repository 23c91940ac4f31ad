#include "bundle/csv_reader.h"

#include <algorithm>

#include "bundle/damage.h"

namespace jankbox::bundle {
namespace {

// Unquotes, in place, the cell whose opening quote is at `at`, and leaves `at` past its closing quote.
// That comes before `end`, since a row's quotes are even in number.
std::string_view UnquoteCell(char*& at, const char* end) {
  char* const cell = at++;
  char* kept = cell;
  for (; at != end; ++at) {
    if (*at == '"' && *++at != '"') break;
    *kept++ = *at;
  }
  return {cell, static_cast<size_t>(kept - cell)};
}

}  // namespace

Error CsvReader::RowError(std::string_view fault) const {
  return Damaged("row {} of {} {}", row_number_, file_name_, fault);
}

// The position of the first line end outside quotes, or npos if the buffer does not hold it yet.
size_t CsvReader::FindRowEnd() {
  const std::string_view text = buffer_;
  while (scanned_ < text.size()) {
    const size_t line_end = std::min(text.find('\n', scanned_), text.size());
    const std::string_view line = text.substr(scanned_, line_end - scanned_);
    if (line.find('"') != std::string_view::npos)
      in_quotes_ ^= std::count(line.begin(), line.end(), '"') % 2 == 1;
    scanned_ = std::min(line_end + 1, text.size());
    if (line_end < text.size() && !in_quotes_) return line_end;
  }
  return std::string_view::npos;
}

// `end` points at the row's line end, which stops each scan.
Status CsvReader::SplitRow(char* at, char* end) {
  for (std::string_view& cell : cells_) {
    if (at > end) return RowError("has fewer cells than the manifest has columns");
    if (*at == '"') {
      cell = UnquoteCell(at, end);
    } else {
      char* const begin = at;
      while (*at > ',' || (*at != ',' && *at != '"' && *at != '\n' && *at != '\r')) ++at;
      cell = {begin, static_cast<size_t>(at - begin)};
    }
    if (at != end && *at != ',') return RowError("has a quote or a carriage return out of place");
    ++at;
  }
  if (at <= end) return RowError("has more cells than the manifest has columns");
  return {};
}

Result<bool> CsvReader::Next() {
  ++row_number_;
  while (true) {
    const size_t row_end = FindRowEnd();
    if (scanned_ - row_begin_ > kMaxRowBytes)
      return RowError(Format("is over {} long", FormatSize(kMaxRowBytes)));
    if (row_end != std::string_view::npos) {
      JB_TRY(SplitRow(&buffer_[row_begin_], &buffer_[row_end]));
      row_begin_ = scanned_;
      return true;
    }
    buffer_.erase(0, row_begin_);
    scanned_ -= row_begin_;
    row_begin_ = 0;
    const std::string_view piece = JB_TRY(text_());
    if (piece.empty() && !buffer_.empty()) return RowError("is cut short");
    if (piece.empty()) return false;
    buffer_ += piece;
  }
}

}  // namespace jankbox::bundle
