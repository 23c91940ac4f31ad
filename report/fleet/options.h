// The flags that choose a part of a fleet, for both programs. They have the names of the API's parameters.
#pragma once

#include <vector>

#include "config/command_line.h"

namespace jankbox::fleet {

inline std::vector<config::Option> WithFilterOptions(std::vector<config::Option> options) {
  options.insert(options.end(),
                 {{"build", "NAME", "only this build"},
                  {"model", "NAME", "only this model"},
                  {"device", "ID", "only this device"},
                  {"app", "NAME", "only this app's glitches"},
                  {"cause", "CAUSE", "only glitches with this root cause"},
                  {"group", "KEY", "only this group"},
                  {"kind", "KIND", "only glitches of this kind, such as jank or crash"},
                  {"since", "TIME", "from this time on: 2025-03-01, 2025-03-01T14:30Z, or 7d for a week ago"},
                  {"until", "TIME", "up to this time; a day is included"}});
  return options;
}

}  // namespace jankbox::fleet
