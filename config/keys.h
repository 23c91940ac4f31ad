// The table that ties each "section.key" to its member of Settings.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/settings.h"

namespace jankbox::config {

struct Key {
  enum Trait : uint8_t {
    kPlain,
    kPath,    // A relative path starts at the folder of the file that sets it.
    kList,    // Comma-separated. Repeats in one file, or among the flags, add up.
    kSecret,  // Never a flag, since command lines are public; never shown in a message.
  };

  std::string_view name;
  Trait trait;
  std::function<Status(Settings&, std::string_view)> set;
  std::function<std::string(const Settings&)> get;  // In a form that `set` reads back exactly.
};

const std::vector<Key>& Keys();
// Fails for an unknown name, and suggests the nearest known one.
Result<const Key*> FindKey(std::string_view name);

}  // namespace jankbox::config
