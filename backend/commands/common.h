// What every subcommand of jankbox-server shares.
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

// Adds the options that say where an installation is, and takes away the device's settings.
config::Command WithLocation(config::Command command);
DataFolder DataFolderOf(const config::Invocation& call);
// WithLocation, for a command that runs `work` on the open installation.
config::Command OnInstallation(config::Command command, InstallationWork work);

// Whoever runs this command, now.
Actor CommandActor();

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
