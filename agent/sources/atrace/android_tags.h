// Android's processes write markers only for the tags that some system properties name. These functions run
// Android's own programs, and so may block.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/result.h"

namespace jankbox::agent {

using TagProperties = std::map<std::string, std::string>;

// The values that turn `tags` on. None if there are no tags, or this is not Android.
TagProperties PropertiesForTags(uint64_t tags);
// The same names, with the values that they have now.
Result<TagProperties> ReadTagProperties(const TagProperties& names);
Status WriteTagProperties(const TagProperties& properties);

}  // namespace jankbox::agent
