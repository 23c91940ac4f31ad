// Makes the names file that `--names` and the dashboard read.
#pragma once

#include <span>
#include <string>

#include "analysis/names/names.h"
#include "base/result.h"
#include "config/settings.h"

namespace jankbox::analysis {

struct Unmasking {
  std::string key_id;
  Names names;
};

// Each file is a list of candidates or a bundle. With no list, the candidates come from standard input.
// With bundles, only the names that occur in them are kept. Bundles that the key cannot unmask are logged,
// and it is an error if all are such.
Result<Unmasking> Unmask(std::span<const std::string> files, const config::Settings& settings);

std::string UnmaskingText(const Unmasking& unmasking);
std::string UnmaskingJson(const Unmasking& unmasking);

}  // namespace jankbox::analysis
