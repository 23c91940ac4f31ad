// --names, for every subcommand that shows a bundle's text.
#pragma once

#include "analysis/names/names.h"
#include "config/command_line.h"

namespace jankbox::cli {

inline config::Option NamesOption() {
  return {"names", "FILE",
          "show real names: the output of jankbox unmask, or candidates if you have the key"};
}

// Reads the files given to --names, if any. Later files override earlier ones.
inline Result<analysis::Names> GivenNames(const config::Invocation& call) {
  analysis::Names names;
  if (!call.Has("names")) return names;
  for (const std::string& path : call.options.at("names")) {
    analysis::Names later = JB_TRY(analysis::ReadNames(path, call.settings));
    later.merge(names);
    names = std::move(later);
  }
  return names;
}

}  // namespace jankbox::cli
