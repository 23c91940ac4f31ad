// What the subcommands of jankbox-server share: the options that locate an installation, and printing
// results.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backend/catalog/tables/audit.h"
#include "backend/installation/installation.h"
#include "base/json/json.h"
#include "config/command_line.h"
#include "report/layout.h"

namespace jankbox::backend {

using InstallationWork = std::function<Status(const config::Invocation&, const Installation&)>;

// Adds --data, --catalog and --store to the command, and removes the options for a device's settings.
config::Command WithLocation(config::Command command);
DataFolder DataFolderOf(const config::Invocation& call);
// Like WithLocation, and makes the command open the installation and run `work` on it.
config::Command OnInstallation(config::Command command, InstallationWork work);

// Returns the user who runs this command and the current time, for the audit log.
Actor CommandActor();

// Prints `json` if --json was given, and otherwise `text`.
inline Status PrintResult(const config::Invocation& call, const JsonValue& json, const std::string& text) {
  return config::Print(call.Has("json") ? json.Line() : text);
}

// Formats one row for each item, or the line `none` if there are no items. No cell is shortened, because
// people copy ids from the table.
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
