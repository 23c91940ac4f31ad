// Splits RFC 4180 text with "\n" line ends into rows, with no allocation for a row. Every row must have the
// given number of cells, and end with its line end. After an error, the reader must not be used again.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "base/units.h"
#include "bundle/read/byte_source.h"

namespace jankbox::bundle {

// Gives the same result as ParseNumber. Most cells are too short to overflow, and so need none of the checks
// that make that slow.
template <std::integral T>
std::optional<T> ParseInteger(std::string_view cell) {
  T value = 0;
  bool is_plain = !cell.empty() && cell.size() <= std::numeric_limits<T>::digits10;
  for (size_t at = 0; is_plain && at < cell.size(); ++at) {
    const auto digit = static_cast<unsigned char>(cell[at] - '0');
    is_plain = digit <= 9;
    value = value * 10 + digit;
  }
  return is_plain ? value : ParseNumber<T>(cell);
}

class CsvReader {
 public:
  static constexpr size_t kMaxRowBytes = kMiB;

  // `file_name` is for messages.
  CsvReader(ByteSource text, size_t columns, std::string file_name)
      : text_(std::move(text)), file_name_(std::move(file_name)), cells_(columns) {}

  // Moves to the next row, of which the header is the first. False at the end.
  Result<bool> Next();
  // The cells are unquoted, and valid until the next call of Next.
  std::span<const std::string_view> cells() const { return cells_; }

  // Returns an error about the current row. `fault` completes the sentence, as "has no time" does.
  Error RowError(std::string_view fault) const;

 private:
  size_t FindRowEnd();
  Status SplitRow(char* at, char* end);

  ByteSource text_;
  std::string file_name_;
  std::vector<std::string_view> cells_;
  std::string buffer_;
  size_t row_begin_ = 0;
  size_t scanned_ = 0;  // No row ends between row_begin_ and here.
  bool in_quotes_ = false;
  uint64_t row_number_ = 0;
};

}  // namespace jankbox::bundle
