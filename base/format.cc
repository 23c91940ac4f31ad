#include "base/format.h"

#include <fmt/format.h>

namespace jankbox {

std::string FormatArguments(fmt::string_view format, fmt::format_args arguments) {
  return fmt::vformat(format, arguments);
}

}  // namespace jankbox
