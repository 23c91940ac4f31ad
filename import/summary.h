// What `jankbox import` prints about its result.
#pragma once

#include <string>
#include <vector>

#include "import/importer.h"

namespace jankbox::importer {

std::string SummaryText(const Imported& imported, const std::string& path);
std::string SummaryJson(const Imported& imported, const std::string& path);
// Returns the lines to print on stderr.
std::vector<std::string> Warnings(const Imported& imported);

}  // namespace jankbox::importer
