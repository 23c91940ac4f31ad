// The types of a row's members, and the schema that follows from a row's definition.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/clock.h"
#include "base/enum_names.h"
#include "bundle/streams/schema.h"

namespace jankbox::bundle {

// In each of these, no value or no text makes an empty cell, which means "not captured".
using Id = std::optional<uint32_t>;
using Count = std::optional<uint64_t>;
using Signed = std::optional<int64_t>;
using Time = std::optional<Nanos>;
using Text = std::string_view;
template <class Enum>
using Word = OpenEnum<Enum, std::string_view>;

// A device's number, or a moment on CLOCK_MONOTONIC that is shown as a date. A writer gives `value`, or else
// `text` that is already formatted. A reader gets only `text`.
struct Formatted {
  std::optional<int64_t> value;
  Text text;
};

inline Id IfKnown(uint32_t id) { return id != 0 ? Id(id) : std::nullopt; }

// Apps can pass any bits as a time, and anyone can write a bundle.
inline Time IfPlausible(Time time) { return time && *time >= 0 && *time <= kNever ? time : std::nullopt; }

// The columns that Row::Columns lists, and then mono_ns.
template <class Row>
inline constexpr auto kColumnsOf = [] {
  constexpr size_t kListed = [] {
    size_t count = 0;
    const Row row;
    Row::Columns(row, [&](const auto&, const ColumnSchema&) { ++count; });
    return count;
  }();
  std::array<ColumnSchema, kListed + 1> columns;
  size_t next = 0;
  const Row row;
  Row::Columns(row, [&](const auto&, const ColumnSchema& column) { columns[next++] = column; });
  columns[next] = {"mono_ns", CellType::kNanoseconds, "CLOCK_MONOTONIC", "ns"};
  return columns;
}();

// Each stream has one such object, so its address can stand for the stream.
template <class Row>
inline constexpr StreamSchema kSchemaOf = {Row::kName, Row::kDescription, kColumnsOf<Row>};

}  // namespace jankbox::bundle
