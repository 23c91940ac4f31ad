// Writes one stream's rows as CSV, and compresses them as they come, so that only zstd's output is held.
// A row is one call for each column but the last, in the schema's order, and then EndRow. Any bytes may
// be given as text. A failure to compress is kept, and Finish returns it.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "bundle/streams/schema.h"
#include "bundle/streams/wall_time.h"

struct ZSTD_CCtx_s;

namespace jankbox::bundle {

// A file's content in pieces, which grows without being copied.
using FilePieces = std::vector<std::string>;

// STREAM/STREAM_YYYYMMDD_HHMMSS_mmm_NNNN.csv.zst
std::string StreamFileName(std::string_view stream, Nanos wall, uint64_t serial);

class StreamWriter {
 public:
  static constexpr size_t kMaxTextBytes = 4096;  // Longer text is cut.

  StreamWriter(const StreamSchema& schema, Nanos mono_to_real_offset);

  // Any text: it is made valid UTF-8, and quoted if it must be.
  StreamWriter& Text(std::string_view bytes);
  // Short text of our own, which needs neither.
  StreamWriter& Word(std::string_view word) {
    next_ += word.copy(next_, word.size());
    return EndCell();
  }
  // "Not captured", for the next `cells` columns.
  StreamWriter& Empty(int cells = 1) {
    for (; cells > 0; --cells) EndCell();
    return *this;
  }
  template <std::integral T>
  StreamWriter& Number(T value) {
    PutNumber(value);
    return EndCell();
  }
  template <std::integral T>
  StreamWriter& Number(std::optional<T> value) {
    return value ? Number(*value) : Empty();
  }
  // `scaled` over ten to the power of `decimals`.
  StreamWriter& Decimal(uint64_t scaled, int decimals);
  // A duration that is not negative, with three decimals.
  StreamWriter& Milliseconds(Nanos duration) {
    return Decimal((duration + kMicrosecond / 2) / kMicrosecond, 3);
  }
  StreamWriter& Device(uint32_t major_number, uint32_t minor_number);
  StreamWriter& WallTime(Nanos mono) { return Word(wall_time_.Text(mono + mono_to_real_offset_)); }

  // Rows must come in the order of `mono`.
  void EndRow(Nanos mono);

  // The start of the file, as far as it is compressed. Finish then gives only the rest.
  FilePieces TakeOutput() { return std::exchange(compressed_, {}); }
  // The whole .csv.zst file. No row may follow.
  Result<FilePieces> Finish();

  const StreamSchema& schema() const { return schema_; }
  uint64_t rows() const { return rows_; }

 private:
  static constexpr size_t kMaxNumberBytes = 20;

  template <std::integral T>
  void PutNumber(T value) {
    next_ = std::to_chars(next_, next_ + kMaxNumberBytes, value).ptr;
  }
  StreamWriter& EndCell() {
    *next_++ = ',';
    return *this;
  }
  void Compress(bool last);

  const StreamSchema& schema_;
  const Nanos mono_to_real_offset_;
  WallTimeFormatter wall_time_;
  // Between rows it always has room for the longest row, so cells are written with no check.
  std::unique_ptr<char[]> batch_;
  char* next_;
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> zstd_;
  FilePieces compressed_;
  uint64_t rows_ = 0;
  Status status_;
};

}  // namespace jankbox::bundle
