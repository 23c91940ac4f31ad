// Takes bundles apart and puts them together again with no code of the product's, so that tests can
// look inside one, and can make one that breaks a single rule. Each function throws if it fails.
#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>
#include <vector>

namespace jankbox {

struct TarEntry {
  std::string name;
  std::string content;
  mode_t type = S_IFREG;
  std::string hard_link_to;
};

std::vector<TarEntry> Untar(std::string_view tar);
std::string Tar(const std::vector<TarEntry>& entries);
// The first entry whose name starts so.
TarEntry& EntryAt(std::vector<TarEntry>& entries, std::string_view prefix);

std::string Compress(std::string_view text);
std::string Decompress(std::string_view frames);

// Every file's name and decompressed content, one after the other.
std::string AllText(std::string_view tar);
// The stream's lines after the header.
std::vector<std::string> LinesOf(std::string_view tar, const std::string& stream);

}  // namespace jankbox
