// fmt's formatting, compiled once into this library. Nothing links libfmt, which the SDK may not need
// and the agent should not load. Call Format, not fmt::format.
#pragma once

#include <fmt/core.h>

#include <string>

namespace jankbox {

std::string FormatArguments(fmt::string_view format, fmt::format_args arguments);

template <class... Args>
std::string Format(fmt::format_string<Args...> format, Args&&... args) {
  return FormatArguments(format, fmt::make_format_args(args...));
}

}  // namespace jankbox
