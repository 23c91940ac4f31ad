// Tells from a header row which stream a CSV holds, and where each of our columns is in it. io-tracer's
// schema_version cannot tell that: version 1 names both its oldest layout and its newest.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "bundle/streams/rows.h"

namespace jankbox::importer {

struct TableLayout {
  static constexpr size_t kAbsent = static_cast<size_t>(-1);

  struct Column {
    size_t cell = kAbsent;
    bundle::CellType type{};
    bool in_bytes = false;  // The Windows tracer gives in bytes what the schema has in KiB.
  };

  const bundle::StreamSchema* stream = nullptr;
  char separator = ',';
  size_t cells = 0;             // Up to the last that has a name.
  std::vector<Column> columns;  // One for each of the stream's.

  size_t time_cell() const {
    return columns.front().type == bundle::CellType::kRowTime ? columns.front().cell : kAbsent;
  }
  size_t mono_cell() const { return columns.back().cell; }
};

// Returns nothing unless `line` is the header of one of a session's streams.
std::optional<TableLayout> LayoutOfHeader(std::string_view line);

}  // namespace jankbox::importer
