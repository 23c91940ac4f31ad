#include "bundle/read/csv_reader.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "bundle/read/damage.h"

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

constexpr size_t kStrideBytes = 64;

// Bit N is set if byte N of the stride is a comma or below it in ASCII, as all that has a meaning in CSV is.
uint64_t LowBytesOf(const char* stride) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint64_t kEachByte = 0x0101010101010101, kTopBits = 0x80 * kEachByte;
  constexpr uint64_t kGathersTopBits = 0x0002040810204081;
  uint64_t low_bytes = 0;
#pragma GCC unroll 8
  for (size_t at = 0; at < kStrideBytes; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, stride + at, sizeof word);
    const uint64_t above_comma = (((word | kTopBits) - (',' + 1) * kEachByte) | word) & kTopBits;
    low_bytes |= (above_comma ^ kTopBits) * kGathersTopBits >> 56 << at;
  }
  return low_bytes;
}

// Splits a sound row with no quotes, as nearly all are, in one pass. Returns its length with its line end, or
// zero for any other row and for one too near the end of `text`.
size_t SplitPlainRow(std::string_view text, std::span<std::string_view> cells) {
  size_t count = 0, cell_begin = 0;
  const size_t limit = std::min(text.size(), CsvReader::kMaxRowBytes);
  for (size_t stride = 0; stride + kStrideBytes <= limit; stride += kStrideBytes) {
    for (uint64_t low_bytes = LowBytesOf(&text[stride]); low_bytes != 0; low_bytes &= low_bytes - 1) {
      const size_t at = stride + std::countr_zero(low_bytes);
      if (text[at] != ',' && text[at] != '\n') {
        if (text[at] == '"' || text[at] == '\r') return 0;
        continue;
      }
      if (count == cells.size()) return 0;
      cells[count++] = {&text[cell_begin], at - cell_begin};
      cell_begin = at + 1;
      if (text[at] == '\n') return count == cells.size() ? cell_begin : 0;
    }
  }
  return 0;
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
  if (const size_t length = SplitPlainRow(std::string_view(buffer_).substr(row_begin_), cells_)) {
    scanned_ = row_begin_ += length;
    return true;
  }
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
