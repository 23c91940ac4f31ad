// Reads a table's cells into the typed rows of streams/rows.h. The cells may hold any bytes. A cell that
// does not fit its column's type reads as empty, and so does a column that the table lacks.
//
//   const RowReader<DsRow> rows(table->columns());
//   while (JB_TRY(table->Next())) total += rows.Read(table->cells()).size.value_or(0);
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string_view>

#include "base/text.h"
#include "bundle/read/csv_reader.h"
#include "bundle/streams/cells.h"

namespace jankbox::bundle {

template <class Row>
class RowReader {
 public:
  // Reads cells that are in the schema's own order.
  RowReader() {
    for (size_t column = 0; column < places_.size(); ++column) places_[column] = column;
  }
  // Reads cells that are in the order of `header`.
  explicit RowReader(std::span<const std::string> header) {
    for (size_t column = 0; column < places_.size(); ++column)
      places_[column] =
          std::find(header.begin(), header.end(), kColumnsOf<Row>[column].name) - header.begin();
  }

  // The row's text points into `cells`. This is flattened so that each column's type is a constant.
  [[gnu::flatten]] Row Read(std::span<const std::string_view> cells) const {
    Row row;
    const size_t* place = places_.data();
    Row::Columns(row, [&](auto& member, const ColumnSchema& column) {
      if (*place < cells.size() && !cells[*place].empty()) Parse(cells[*place], column.type, member);
      ++place;
    });
    return row;
  }

 private:
  static void Parse(Text cell, CellType /*type*/, Text& member) { member = cell; }
  static void Parse(Text cell, CellType /*type*/, Formatted& member) { member.text = cell; }
  template <class Enum>
  static void Parse(Text cell, CellType /*type*/, Word<Enum>& member) {
    member = Word<Enum>(cell);
  }
  template <class Integer>
  static void Parse(Text cell, CellType type, std::optional<Integer>& member) {
    if (type == CellType::kMilliseconds || type == CellType::kPercent) {
      const double scaled =
          ParseNumber<double>(cell).value_or(-1) * (type == CellType::kPercent ? 100 : kMillisecond);
      if (scaled >= 0 && scaled < static_cast<double>(kNever)) member = std::llround(scaled);
    } else {
      member = ParseInteger<Integer>(cell);
      if (type == CellType::kNanoseconds && !IfPlausible(member)) member.reset();
    }
  }

  std::array<size_t, kColumnsOf<Row>.size()> places_;
};

}  // namespace jankbox::bundle
