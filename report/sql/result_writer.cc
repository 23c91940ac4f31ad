#include "report/sql/result_writer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/json/json.h"
#include "base/text.h"
#include "base/units.h"

namespace jankbox::sql {
namespace {

constexpr size_t kWriteBytes = 64 * kKiB;

bool IsFiniteNumber(std::string_view text) {
  const std::optional<double> number = ParseNumber<double>(text);
  return number && std::isfinite(*number);
}

// Spreadsheets skip leading white space before they look for a formula.
bool StartsFormula(std::string_view text) {
  const bool sign = Trim(text).find_first_of("=+-@") == 0 || text.find_first_of("\t\r") == 0;
  return sign && !IsFiniteNumber(text);
}

// Semicolons and tabs are quoted as well, since some spreadsheets would start a new cell there.
std::string CsvCell(std::string text) {
  if (StartsFormula(text)) text.insert(0, 1, '\'');
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string JsonString(const std::string& text) { return std::string(Trim(JsonValue(text).Line())); }

}  // namespace

ResultWriter::ResultWriter(Destination destination, std::span<const std::string> headings)
    : destination_(std::move(destination)), headings_(headings.begin(), headings.end()) {
  std::vector<Cell> header;
  for (const std::string& heading : headings_) {
    header.push_back({Cell::kText, heading});
    table_columns_.push_back({heading});
    // A repeated key would hide a column from whoever parses the JSON.
    std::string key = JsonString(heading);
    for (int repeat = 2; std::find(json_keys_.begin(), json_keys_.end(), key) != json_keys_.end(); ++repeat) {
      key = JsonString(Format("{}:{}", heading, repeat));
    }
    json_keys_.push_back(std::move(key));
  }
  if (destination_.format == ResultFormat::kCsv) AddCsv(header);
}

Status ResultWriter::Add(std::span<const Cell> row) {
  switch (destination_.format) {
    case ResultFormat::kTable:
      AddToTable(row);
      break;
    case ResultFormat::kJson:
      AddJson(row);
      break;
    case ResultFormat::kCsv:
      AddCsv(row);
      break;
  }
  ++rows_;
  return unwritten_.size() < kWriteBytes ? Status() : destination_.write(std::exchange(unwritten_, {}));
}

Status ResultWriter::Finish() {
  if (destination_.format == ResultFormat::kJson) unwritten_ += rows_ == 0 ? "[]\n" : "\n]\n";
  if (destination_.format == ResultFormat::kTable) {
    unwritten_ = report::TextTable(table_columns_, std::move(table_rows_), report::kAnyWidth);
  }
  return destination_.write(unwritten_);
}

void ResultWriter::AddCsv(std::span<const Cell> row) {
  for (const Cell& cell : row) {
    if (&cell != row.data()) unwritten_ += ',';
    unwritten_ += CsvCell(destination_.terminal ? Printable(cell.text) : cell.text);
  }
  // CSV readers skip an empty line, which would lose the row.
  unwritten_ += row.size() == 1 && row[0].text.empty() ? "\"\"\n" : "\n";
}

void ResultWriter::AddJson(std::span<const Cell> row) {
  unwritten_ += rows_ == 0 ? "[\n{" : ",\n{";
  for (size_t i = 0; i < row.size(); ++i) {
    unwritten_.append(i == 0 ? "" : ", ").append(json_keys_[i]).append(": ");
    if (row[i].type == Cell::kText) {
      unwritten_ += JsonString(row[i].text);
    } else {
      unwritten_ += IsFiniteNumber(row[i].text) ? row[i].text : "null";
    }
  }
  unwritten_ += '}';
}

void ResultWriter::AddToTable(std::span<const Cell> row) {
  std::vector<std::string>& texts = table_rows_.emplace_back();
  for (size_t i = 0; i < row.size(); ++i) {
    texts.push_back(row[i].text);
    if (row[i].type == Cell::kNumber) table_columns_[i].numeric = true;
  }
}

}  // namespace jankbox::sql
