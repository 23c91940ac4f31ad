// Writes a query's rows as a table, JSON or CSV. JSON and CSV flow out as the rows come.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "report/layout.h"

namespace jankbox::sql {

enum class ResultFormat { kTable, kJson, kCsv };

struct Cell {
  enum Type { kNull, kNumber, kText };

  Type type = kNull;
  std::string text;  // Any bytes.
};

struct Destination {
  ResultFormat format = ResultFormat::kTable;
  bool terminal = false;  // Then CSV, which otherwise keeps every byte, is made Printable too.
  std::function<Status(std::string_view)> write;
};

class ResultWriter {
 public:
  ResultWriter(Destination destination, std::span<const std::string> headings);

  // A row has a cell for each heading.
  Status Add(std::span<const Cell> row);
  Status Finish();

 private:
  void AddCsv(std::span<const Cell> row);
  void AddJson(std::span<const Cell> row);
  void AddToTable(std::span<const Cell> row);

  Destination destination_;
  std::vector<std::string> headings_;
  std::vector<std::string> json_keys_;
  std::vector<report::TableColumn> table_columns_;
  std::vector<std::vector<std::string>> table_rows_;
  std::string unwritten_;
  size_t rows_ = 0;
};

}  // namespace jankbox::sql
