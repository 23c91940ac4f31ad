#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/json/json.h"
#include "config/command_line.h"
#include "report/layout.h"

namespace jankbox::backend {

// One or the other, as --json says.
inline Status PrintResult(const config::Invocation& call, const JsonValue& json, const std::string& text) {
  return config::Print(call.Has("json") ? json.Line() : text);
}

// No cell is shortened, since people copy ids from it. With no rows, it is the line `none`.
template <class T, class Cells>
std::string TableOf(std::initializer_list<report::TableColumn> columns, const std::vector<T>& items,
                    Cells cells, const std::string& none) {
  if (items.empty()) return none + "\n";
  std::vector<std::vector<std::string>> rows;
  rows.reserve(items.size());
  for (const T& item : items) rows.push_back(cells(item));
  return report::TextTable({columns.begin(), columns.size()}, std::move(rows), report::kAnyWidth);
}

}  // namespace jankbox::backend
