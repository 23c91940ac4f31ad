// The files of pages/, which embed.cmake puts into the program.
#pragma once

#include <span>
#include <string_view>

namespace jankbox::backend {

struct WebFile {
  std::string_view name;
  std::string_view sha256;  // In hex.
  std::string_view content;
};

std::span<const WebFile> WebFiles();

}  // namespace jankbox::backend
