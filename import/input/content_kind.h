#pragma once

#include <string_view>

namespace jankbox::importer {

enum class ContentKind { kArchive, kTable, kTrace, kSystrace, kUnknown };

// From the first bytes, once they are unwrapped.
ContentKind KindOfContent(std::string_view head);
// For kUnknown: what it seems to be, and what to do about that.
std::string_view WhyUnknown(std::string_view head);

}  // namespace jankbox::importer
