// Encodes a session's row for sorting. A record is the stream's index and then, for each column but mono_ns,
// a length and the cell, normalized and anonymized.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "import/iotracer/table_layout.h"
#include "import/output/text_anonymizer.h"

namespace jankbox::importer {

class RowEncoder {
 public:
  explicit RowEncoder(TextAnonymizer& texts) : texts_(texts) {}

  void Begin(const bundle::StreamSchema& stream);
  // If the cell cannot be read it is left empty, and the result says what it should have been.
  // A kDateTime becomes nanoseconds since 1970, after a "Z" if it named its zone.
  std::string_view Add(const TableLayout::Column& column, std::string_view cell, char group_mark);
  std::string_view record() const { return record_; }

  uint64_t unknown_flags() const { return unknown_flags_; }

 private:
  void Put(std::string_view text);
  template <class Integer>
  bool PutNumber(std::optional<Integer> value, int decimals = 0);
  std::string_view PutOperation(std::string_view cell);
  void PutRequestFlags(std::string_view cell);
  std::string_view PutValue(const TableLayout::Column& column, std::string_view cell, char group_mark);

  TextAnonymizer& texts_;
  bool of_requests_ = false;  // The row is a block request, whose operation and device are never empty.
  std::string record_;
  std::string text_;
  uint64_t unknown_flags_ = 0;
};

// Fills `cells`, and returns the record's stream.
const bundle::StreamSchema& DecodeRow(std::string_view record, std::vector<std::string_view>& cells);

}  // namespace jankbox::importer
