// Tells from a header row which stream a CSV holds, and where each of our columns is in it. io-tracer's
// schema_version cannot tell that: version 1 names both its oldest layout and its newest.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "bundle/streams/schema.h"

namespace jankbox::importer {

enum class CellKind : uint8_t {
  kRowTime,  // Written anew, from mono_ns.
  kMono,
  kDateTime,
  kId,  // Negative is "none".
  kCount,
  kSigned,
  kKibibytes,
  kBytesAsKibibytes,
  kMilliseconds,
  kPercent,
  kDevice,
  kRequestDevice,  // Never empty.
  kOperation,
  kRequestFlags,
  kErrno,
  kLowerCaseCode,
  kCodes,
  kThreadName,
  kPath,
  kCommandLine,
};

struct TableLayout {
  static constexpr size_t kAbsent = static_cast<size_t>(-1);

  struct Column {
    size_t cell = kAbsent;
    CellKind kind{};
  };

  const bundle::StreamSchema* stream = nullptr;
  char separator = ',';
  size_t cells = 0;             // Up to the last that has a name.
  std::vector<Column> columns;  // One for each of the stream's.

  size_t time_cell() const {
    return columns.front().kind == CellKind::kRowTime ? columns.front().cell : kAbsent;
  }
  size_t mono_cell() const { return columns.back().cell; }
};

// The streams that a session may have.
std::span<const bundle::StreamSchema* const> SessionStreams();
// What a column of one of those holds.
CellKind KindOfColumn(const bundle::StreamSchema& stream, std::string_view column);

// Nothing unless `line` is the header of such a stream.
std::optional<TableLayout> LayoutOfHeader(std::string_view line);

}  // namespace jankbox::importer
